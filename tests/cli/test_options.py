import sys

import pytest
import typer

from steadfence.cli import app, main


def options_of(command, words=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield from options_of(inner, (*words, name))
    yield from ((words, one) for one in command.params if one.param_type_name == "option" and not one.is_flag)


OPTIONS = list(options_of(typer.main.get_command(app)))


def test_no_option_that_is_given_twice_drops_the_first(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    single = [(words, option.opts[0]) for words, option in OPTIONS if not option.multiple]
    assert (("links", "push"), "--settings") in single
    for words, name in single:
        # With --help, a command that took both would still do nothing.
        monkeypatch.setattr(sys, "argv", ["steadfence", *words, name, "1", f"{name}=2", "--help"])
        with pytest.raises(SystemExit) as stop:
            main()
        assert (stop.value.code, f"{name} is given 2 times" in capsys.readouterr().err) == (1, True)


def test_every_option_that_takes_a_file_of_fences_may_be_repeated():
    takers = {words[0]: option.multiple for words, option in OPTIONS if option.opts == ["--fences"]}
    del takers["simulate"]  # a number
    assert takers == {"run": True, "tune": True, "replay": True, "rejudge": True}

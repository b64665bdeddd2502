from steadfence.tune.hourly import HOUR_MS, Hourly


def test_quiet_hours_count_and_silent_ones_do_not():
    hourly = Hourly()
    hourly.add_device([0, 1, HOUR_MS, 50 * HOUR_MS], [5, 6, 7, 50 * HOUR_MS])
    hourly.add_device([0], [])
    assert hourly.hours == {0: 2, 1: 1, 3: 1}
    assert [hourly.percentile(percent) for percent in (50, 75, 99)] == [0, 1, 3]


def test_one_hour_in_a_hundred_lies_beyond_the_99th_percentile():
    hourly = Hourly()
    assert hourly.percentile(99) == 0
    hourly.add_device(range(0, 100 * HOUR_MS, HOUR_MS), range(40))
    assert (hourly.percentile(99), hourly.percentile(100)) == (0, 40)

"""The job's crossing logic over one device's fixes, under many setups that share their geometry."""

from collections import defaultdict
from collections.abc import Iterable

from state_schemas.config import Fence, Retune
from state_schemas.crossing import Finding, Track
from state_schemas.fixes import Fix
from steadfence.tune.setups import Setup
from udfs.crossing.judge import Judge
from udfs.crossing.results import gather
from udfs.fences.catalog import Catalog
from udfs.geometry.shape import Shape


class Shapes:
    def __init__(self, fences: list[Fence]) -> None:
        self._shapes = {(f.key, f.starts_at): Shape(f.parts) for f in fences}

    def of(self, fence: Fence) -> Shape:
        return self._shapes[fence.key, fence.starts_at]

    def catalog(self, setup: Setup) -> Catalog:
        catalog = Catalog([Retune(setup.settings), *setup.fences])
        for fence in setup.fences:
            if version := catalog.at(fence.key, fence.starts_at):
                version.shape = self.of(fence)
        return catalog


def judged(device_id: str, fixes: list[Fix], catalog: Catalog, ends_at: int) -> dict[str, list[Finding]]:
    """Each fence's entries and exits that were not withdrawn, in order."""
    judge = Judge(device_id, Track(), catalog)
    found: list[Finding] = []
    for fix in fixes:
        gather([found], judge.step(fix))
    while (due := judge.deadline(ends_at)) <= ends_at:
        gather([found], judge.expire(due))
    return not_withdrawn(found)


def not_withdrawn(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    found = defaultdict[str, list[Finding]](list)
    for finding in findings:
        if finding.kind != "dwell" and finding.undo:
            found[finding.fence_id].pop()
        elif finding.kind != "dwell":
            found[finding.fence_id].append(finding)
    return found


def is_transition(finding: Finding) -> bool:
    """First sight and edits are not the device's doing."""
    return finding.crossing.cause in ("crossing", "pass_through")

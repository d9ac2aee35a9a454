import pytest

from bench import launch

# Every case is exactly on its target.
SECONDS = {
    launch.DIRECT: 2,
    launch.ROUNDS: 1,
    launch.SKEIN_DOCUMENTED: 32,
    launch.SKEIN_COLD: 24,
    launch.SKEIN_WARM: 10,
    launch.COLD: 16,
    launch.WARM: 5,
    launch.EDITED: 5,
    launch.INSTALLED: 6,
}


@pytest.mark.parametrize(
    ("changes", "misses"),
    [
        ({}, 0),
        ({launch.COLD: 16.1}, 2),
        ({launch.WARM: 5.1}, 1),
        ({launch.EDITED: 5.1}, 1),
        ({launch.INSTALLED: 6.1}, 1),
        ({launch.SKEIN_WARM: 4, launch.WARM: 3.5, launch.EDITED: 3.5}, 0),
        ({launch.SKEIN_WARM: 4, launch.WARM: 3.5, launch.EDITED: 3.6}, 1),
    ],
)
def test_a_case_passes_by_its_ratio_or_near_the_floor(changes, misses):
    figures = launch.judge({case: [seconds] for case, seconds in (SECONDS | changes).items()})
    assert [figure.met for figure in figures].count(False) == misses

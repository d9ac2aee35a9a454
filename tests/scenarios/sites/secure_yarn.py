import pytest

from sites import yarn

MARKS = [pytest.mark.slow]

open_site = yarn.open_site

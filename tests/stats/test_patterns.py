import numpy as np
import pytest
from scipy.stats import binom, fisher_exact

from goldkit._stats.patterns import above_share_p, more_common_p


@pytest.mark.parametrize("most", [1, 4, 60, 5000])
def test_the_tests_of_a_share_equal_scipy(most):
    for a, b, c, d in np.random.default_rng(most).integers(0, most + 1, (40, 4)).tolist():
        fisher = fisher_exact([[a, b], [c, d]], alternative="greater").pvalue
        assert more_common_p((a, a + b), (c, c + d)) == pytest.approx(fisher, rel=1e-8, abs=1e-200)
        assert above_share_p(a, a + b, 0.3) == pytest.approx(binom.sf(a - 1, a + b, 0.3), rel=1e-8, abs=1e-200)

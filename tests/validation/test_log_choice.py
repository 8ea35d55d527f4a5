"""Which targets are worth comparing with their logarithm."""

import numpy as np

from hpo.data.building import make_dataset
from hpo.validation.log_choice import is_log_worth_trying
from hpo.validation.options import Options


def test_only_a_target_that_the_logarithm_evens_out_pays_for_the_choice():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    assert is_log_worth_trying(make_dataset(X, rng.lognormal(size=300)), Options.from_dict({}))
    assert not is_log_worth_trying(make_dataset(X, rng.uniform(1, 80, 300)), Options.from_dict({}))

"""The rehearsal that keeps imports out of a run's seconds is short."""

from sklearn.ensemble import RandomForestClassifier

import hpo
from hpo.comparing import job


def test_an_untuned_rival_is_not_tuned_in_its_rehearsal(table, monkeypatch):
    monkeypatch.setattr(job, "_warmed_up", set())
    sizes = []
    fit = RandomForestClassifier.fit

    def watch(self, X, y, **options):
        sizes.append(self.n_estimators)
        self.n_estimators = 2
        return fit(self, X, y, **options)

    monkeypatch.setattr(RandomForestClassifier, "fit", watch)
    hpo.compare(*table, optimizers="random", rivals="rf", budget=1, repeats=1, cv=2)
    assert set(sizes) == {100}

"""Loading a saved model."""

from pathlib import Path

from hpo.model.archive import read_model
from hpo.model.model import Model


def load(path: str | Path) -> Model:
    """Read a model that `Model.save` or ``hpo tune`` wrote.

    The file holds only JSON and arrays, so loading it runs no code from it.

    Parameters
    ----------
    path : str or Path
        The model file, or the folder of a run, which holds it as ``model.hpo``.

    Returns
    -------
    Model
        The model, predicting on the CPU.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import hpo
    >>> X = np.linspace(-1, 1, 40).reshape(-1, 1)
    >>> y = np.where(X[:, 0] > 0, "high", "low")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     hpo.tune(X, y).model.save(f"{folder}/model.hpo")
    ...     model = hpo.load(folder)
    >>> model.predict([[-0.8], [0.8]]).tolist()
    ['low', 'high']
    """
    return read_model(Model, path)

"""What a user names as data, a table or images, read for tuning, testing or prediction."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.data.copies import components, equal_rows
from hpo.data.dataset import Dataset, checked, equal_images
from hpo.data.formats.raw import ReadOptions
from hpo.data.images.arrays import Images
from hpo.data.images.features import ImageFeatures
from hpo.data.images.grey import images_from_rows, parse_shape
from hpo.data.images.load import is_images, load_images
from hpo.data.labels import CLASSIFICATION
from hpo.data.parsing import key
from hpo.data.reading.load import load_dataset
from hpo.data.reading.new_rows import NewRows, read_rows
from hpo.data.schema import Schema

Source = str | Path
_DIGITS = "sklearn:digits"
_IMAGE_BLOCK = 5_000
DATA_OPTIONS = (
    get_type_hints(ReadOptions)
    | {"target": tuple[str, ...]}
    | dict.fromkeys(("features", "image_shape"), str)
    | dict.fromkeys(("no_deskew", "binarize", "group_duplicates"), bool)
)


@dataclass(frozen=True)
class Reading:
    """How to read a source. With `features` it is read as images."""

    table: ReadOptions = field(default_factory=ReadOptions)
    features: ImageFeatures | None = None
    group_duplicates: bool = False

    @classmethod
    def of(cls, typed: Mapping[str, Any], source: Source) -> "Reading":
        """From the options in `DATA_OPTIONS`. Of the source, only the header is looked at."""
        kinds: Any = typed.get("features")
        shape = typed.get("image_shape")
        deskew, binarize, features = not typed.get("no_deskew"), bool(typed.get("binarize")), None
        if kinds is not None or shape or binarize or not deskew or is_images(source):
            kinds, shape = "hog" if kinds is None else kinds, parse_shape(shape) if shape else None
            features = ImageFeatures(kinds, deskew, binarize, shape=shape)
        return cls(ReadOptions.of(typed), features, bool(typed.get("group_duplicates")))


def load_source(source: Source, reading: Reading) -> Dataset:
    """The data to tune on."""
    features = reading.features
    if is_images(source) or (features and str(source).lower() == _DIGITS):
        dataset = _image_dataset(source, reading.table)
    elif features is None:
        dataset = load_dataset(source, reading.table)
    else:
        dataset = _pixel_dataset(source, reading.table, features.shape)
    return _with_duplicates_grouped(dataset) if reading.group_duplicates else dataset


def load_test(source: Source, train: Dataset, reading: Reading) -> Dataset:
    """A second source, read as prediction would read it, with `train`'s weights and groups."""
    encoder = reading.features.learn(train.X) if reading.features else Schema.learn(train.X)
    blocks = list(read_new(source, encoder, train.layout, reading.table))
    labels = [block.y for block in blocks if block.y is not None]
    if not labels:
        raise InputError(
            f"{source} has no labels to test against. Add the target, {train.target!r}, or get "
            "predictions for it with hpo predict."
        )
    parts = [block.X for block in blocks]
    X = pd.concat(parts) if isinstance(encoder, Schema) else [x for part in parts for x in part]
    notes = tuple(note for block in blocks for note in block.notes)
    test = Dataset(X, np.concatenate(labels), train.task, Path(source).name, train.target)
    test = replace(test, layout=train.layout)
    test = _with_roles(replace(test, notes=notes), source, train, reading.table)
    if test.groups is not None and not reading.group_duplicates:  # which renumbers the groups
        _check_new_groups(test, train)
    return test


def read_new(
    source: Source, encoder: Any, layout: dict[str, Any], options: ReadOptions
) -> Iterator[NewRows]:
    """Everything in `source`, in order and in blocks, in the form that `encoder` takes."""
    if isinstance(encoder, Schema):
        if is_images(source):
            raise InputError(
                f"{source} is a folder or holds images, but the model is for tables. Name a file "
                "with the columns that it was tuned on."
            )
        yield from read_rows(source, encoder, layout, options)
    elif is_images(source) or str(source).lower() == _DIGITS:
        yield from _image_blocks(_with_any_labels(source))
    else:
        schema, layout = _pixel_columns(encoder.shape, layout, source)
        for rows in read_rows(source, schema, layout, options):
            yield replace(rows, X=images_from_rows(rows.X, encoder.shape))


def _image_dataset(source: Source, options: ReadOptions) -> Dataset:
    for name, value in vars(options).items():
        if name not in ("task", "no_groups") and value not in (None, ()):
            raise InputError(f"--{name} is for tables, and {source} holds images. Leave it out.")
    found = load_images(source, labelled=True)
    # Whole numbers beside images are classes, however few images each has.
    whole = np.asarray(found.labels).dtype.kind != "f"
    task = options.task or (CLASSIFICATION if whole else None)
    groups = False if options.no_groups else None
    dataset = checked(found.images, found.labels, task, "label", groups, None)
    return replace(dataset, name=found.name, notes=(*found.notes, *dataset.notes))


def _pixel_dataset(source: Source, options: ReadOptions, shape: tuple[int, int] | None) -> Dataset:
    if shape is None:
        raise InputError(
            f"{source} is not a folder or file of images. Check the path; if it is a table with "
            "an image in each row, add the shape, as in --image-shape 28x28."
        )
    dataset = load_dataset(source, options)
    return replace(dataset, X=images_from_rows(dataset.X, shape))


def _pixel_columns(
    shape: tuple[int, int] | None, layout: dict[str, Any], source: Source
) -> tuple[Schema, dict[str, Any]]:
    """How to read flat images: as the training table, or by position where there was none."""
    if shape is None:
        raise InputError(
            f"{source} is not a picture, nor a folder or file of images, which this model needs. "
            "Check the path."
        )
    count = shape[0] * shape[1]
    if "target" not in layout:
        columns = [*(f"x{j + 1}" for j in range(count)), "label"]
        layout = dict(layout, header=False, columns=columns, target=count, left_out={}, decimal="")
    columns = [name for j, name in enumerate(layout["columns"]) if j != layout["target"]]
    names = tuple(name for name in columns if name not in layout["left_out"])
    return Schema(names, (None,) * count, tuple(range(count)), count, layout["header"]), layout


def _with_any_labels(source: Source) -> Images:
    try:
        return load_images(source, labelled=True)
    except InputError as error:
        found = load_images(source, labelled=False)  # which raises again if the images are at fault
        flat = found.files is not None and not any("/" in name for name in found.files)
        return found if flat else replace(found, notes=(*found.notes, f"No scores: {error}"))


def _image_blocks(found: Images) -> Iterator[NewRows]:
    for start in range(0, len(found.images), _IMAGE_BLOCK):
        part = slice(start, start + _IMAGE_BLOCK)
        labels = None if found.labels is None else found.labels[part]
        notes = () if start else found.notes
        yield NewRows(found.images[part], labels, notes, found.files and found.files[part])


def _with_roles(test: Dataset, source: Source, train: Dataset, options: ReadOptions) -> Dataset:
    """The test rows with their own weights and groups, where training had such columns."""
    notes = list(test.notes)
    for role, name in train.layout.get("roles", {}).items():
        values = _side_column(source, train, options, name, numbers=role == "weights")
        if values is None:
            notes.append(f"{test.name} has no column {name!r}, so its rows have no {role}.")
        elif pd.isna(values).any() or (role == "weights" and values.min() < 0):
            raise InputError(
                f"In {source}, column {name!r} has an empty cell or a negative weight. Correct it."
            )
        elif role == "weights":
            test = replace(test, sample_weight=values)
        else:
            test = replace(test, groups=np.array([key(value) for value in values]))
    return replace(test, notes=tuple(notes))


def _check_new_groups(test: Dataset, train: Dataset) -> None:
    groups: list[Any] = [train.groups, test.groups]
    known, tested = ({key(group) for group in np.unique(own)} for own in groups)
    if both := sorted(known & tested):
        raise InputError(
            f"The group {both[0]!r} is in the training rows and in {test.name}, which would "
            "flatter the test score. Keep each group in one file, or rename it if it is another."
        )


def _side_column(
    source: Source, train: Dataset, options: ReadOptions, name: str, *, numbers: bool
) -> np.ndarray | None:
    """A column that is no feature, found as features are. None if the file lacks it."""
    left_out = {other: why for other, why in train.layout["left_out"].items() if other != name}
    layout = dict(train.layout, left_out=left_out)
    text = Schema((name,), ((),), (0,), 1, train.layout["header"])
    try:
        next(read_rows(source, text, layout, options))
    except InputError:
        return None
    schema = replace(text, categories=(None,)) if numbers else text
    blocks = read_rows(source, schema, layout, options)
    return np.concatenate([np.asarray(rows.X[name]) for rows in blocks])


def _with_duplicates_grouped(dataset: Dataset) -> Dataset:
    """Rows with equal features form a group. Groups that share such a row become one."""
    X, rows = dataset.X, len(dataset)
    twins = equal_rows(Schema.learn(X).encode(X)) if hasattr(X, "columns") else equal_images(X)
    if dataset.groups is not None:
        twins = components(twins, rows + pd.factorize(dataset.groups)[0], 2 * rows)[twins]
    return replace(dataset, groups=twins, inferred_groups=False)

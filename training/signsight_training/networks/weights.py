"""A model folder's trainable weights, as safetensors."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn
from ultralytics.nn.tasks import load_checkpoint

from signsight_core.errors import ModelError
from signsight_core.files import write_whole
from signsight_models.manifest import MANIFEST_NAME, Manifest, NetworkName
from signsight_training.networks.finder import build_finder
from signsight_training.networks.graphs import FinderGraph, ReaderGraph
from signsight_training.networks.reader import WIDTHS, Reader, widths_in


def build_network(manifest: Manifest, name: NetworkName, like: Path | None = None) -> nn.Module:
    """Untrained, with the layers of the one in the folder `like`."""
    if manifest.reader and name == "reader":
        widths = widths_in(read_weights(like, name)) if like else WIDTHS
        return Reader(len(manifest.labels) + 1, manifest.reader.side, widths)
    classes = 1 if manifest.reader else len(manifest.labels)
    stored = read_weights(like, name) if like else {}
    finder: nn.Module = build_finder(manifest.architecture, classes, stored)
    return finder


def load_network(folder: Path, manifest: Manifest, name: NetworkName) -> nn.Module:
    try:
        network = build_network(manifest, name, like=folder)
        network.load_state_dict(read_weights(folder, name))
    except (KeyError, RuntimeError) as error:
        raise ModelError(
            f"{folder}: the {name}'s weights do not fit {MANIFEST_NAME}: {error}"
        ) from error
    return network.eval()


def start_from(network: nn.Module, weights: Path, name: NetworkName) -> None:
    """Take what fits from a model folder or an Ultralytics checkpoint. Class layers may not."""
    if weights.is_dir():
        offered = read_weights(weights, name)
    else:
        offered = load_checkpoint(str(weights.resolve()))[0].state_dict()
    own = network.state_dict()
    if isinstance(network, Reader):
        offered |= network.with_new_labels(offered)
        offered = {key: _widened(offered[key], own[key]) for key in own}
    fitting = {k: v for k, v in offered.items() if k in own and v.shape == own[k].shape}
    if len(fitting) < 0.8 * len(own):
        raise ModelError(
            f"{weights} does not fit this architecture: "
            f"{len(fitting)} of the {name}'s {len(own)} tensors match. Name its own with --arch"
        )
    network.load_state_dict(fitting, strict=False)


def _widened(trained: torch.Tensor, fresh: torch.Tensor) -> torch.Tensor:
    """`fresh`, with as much of `trained` as fits in its first rows and columns."""
    shared = tuple(slice(min(sizes)) for sizes in zip(trained.shape, fresh.shape, strict=True))
    merged = fresh.clone()
    merged[shared] = trained[shared]
    return merged


def load_graph(folder: Path, manifest: Manifest, name: NetworkName) -> nn.Module:
    network = load_network(folder, manifest, name)
    if isinstance(network, Reader):
        return ReaderGraph(network).eval()
    return FinderGraph(network, cascade=manifest.reader is not None).eval()


def read_weights(folder: Path, name: NetworkName) -> dict[str, torch.Tensor]:
    path = folder / f"{name}.safetensors"
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{path}: cannot read the weights: {error}") from error


def save_weights(folder: Path, name: NetworkName, network: nn.Module) -> None:
    tensors = {key: value.cpu().contiguous() for key, value in network.state_dict().items()}
    write_whole(folder / f"{name}.safetensors", save(tensors))

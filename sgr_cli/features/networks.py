"""Running a pretrained model from a folder. Only this module imports PyTorch."""

import json
import re
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import joblib
import numpy as np
import torch
import transformers
from PIL import Image

from sgr_cli.common.errors import InputError, first_line, listing

Inputs: TypeAlias = dict[str, torch.Tensor]
Pooling: TypeAlias = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]  # of states and mask
_SAFELY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
_MOST_TOKENS = 512
_MOST_THREADS = 16  # each holds one photo at its full size
_LEAST_COSINE = 0.999  # between two vectors of one sample, which only rounding may set apart


class Network:
    """A model, and the way from its samples to one float32 vector each."""

    what: str
    _probes: Sequence[Any]  # two unlike samples, to try the model on

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        if not any(folder.glob("model*.safetensors")):
            raise InputError(
                f"The encoder {name} has no model.safetensors. Weights in other formats can run "
                "code, so they are never loaded. Choose another model."
            )
        has_gpu = torch.accelerator.is_available()
        self.place = "GPU" if has_gpu else "CPU"
        self._device = torch.accelerator.current_accelerator() if has_gpu else "cpu"
        with self._explained():
            config = transformers.AutoConfig.from_pretrained(folder, **_SAFELY)
            if hasattr(config, "mask_ratio"):  # a masked autoencoder would hide random patches
                config.mask_ratio = 0.0
            self._model, report = self._model_class(config).from_pretrained(
                folder,
                config=config,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
                # A model's settings can name kernels to download and run. None overrules them.
                attn_implementation=None,
                experts_implementation=None,
                **_SAFELY,
            )
            # Weights that the file lacks are drawn at random. Classifiers often lack the pooler.
            self._has_pooler = not report["missing_keys"]
            if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
                raise ValueError(f"it lacks the weights {listing(missing, 2)}")
            self._model.to(self._device).eval()
            self._set_up(folder)
            if not self._ignores_its_batch():
                raise ValueError("it gives a sample another vector alone than in a batch")

    def embed_batches(
        self, batches: Sequence[Sequence[Any]], load: Callable[[Any], Any]
    ) -> Generator[np.ndarray, None, None]:
        """Each batch's vectors. Threads `load` and prepare a batch while the one before it runs."""

        def prepare(key: Any) -> Any:
            return self._prepare(load(key))

        n_threads = min(joblib.cpu_count(), _MOST_THREADS)
        # Threads that silence Pillow's warnings can leave the filters changed.
        with self._explained(), warnings.catch_warnings(), ThreadPoolExecutor(n_threads) as threads:
            upcoming = threads.map(prepare, batches[0])
            for following in [*batches[1:], []]:
                prepared = list(upcoming)
                upcoming = threads.map(prepare, following)
                yield self._embed(prepared)

    def _embed(self, prepared: list[Any]) -> np.ndarray:
        with torch.inference_mode():
            inputs = {name: x.to(self._device) for name, x in self._inputs(prepared).items()}
            vectors = self._vectors(inputs).float().cpu().numpy()
        if vectors.ndim != 2 or not np.isfinite(vectors).all():
            raise ValueError("it gives no finite vector for each sample")
        return vectors

    def _ignores_its_batch(self) -> bool:
        """Otherwise a vector would depend on the order of the data, and on what was cached."""
        prepared = [self._prepare(sample) for sample in self._probes]
        alone, in_batch = self._embed(prepared[:1])[0], self._embed(prepared)[0]
        return alone @ in_batch >= _LEAST_COSINE * np.linalg.norm(alone) * np.linalg.norm(in_batch)

    def _model_class(self, config: Any) -> Any:
        return transformers.AutoModel

    def _set_up(self, folder: Path) -> None:
        raise NotImplementedError

    def _prepare(self, sample: Any) -> Any:
        """The work on one sample, which any thread may do."""
        raise NotImplementedError

    def _inputs(self, prepared: list[Any]) -> Inputs:
        raise NotImplementedError

    def _vectors(self, inputs: Inputs) -> torch.Tensor:
        raise NotImplementedError

    @contextmanager
    def _explained(self) -> Iterator[None]:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # each architecture has errors of its own
            cause = first_line(error)[:200].rstrip(". ")
            if "trust_remote_code" in str(error):
                cause = "it needs code of its own, which is never run"
            raise InputError(
                f"The encoder {self.name} cannot embed {self.what}: {cause}.\n"
                f"Give --encoder a model for {self.what} that the transformers library knows."
            ) from error


class ImageNetwork(Network):
    what = "images"
    _probes = (
        Image.radial_gradient("L").convert("RGB"),
        Image.linear_gradient("L").convert("RGB"),
    )

    def _set_up(self, folder: Path) -> None:
        if not any(folder.glob("*processor_config.json")):
            raise ValueError("it has no settings for preparing images")
        # Pillow always, so that the result is the same with and without torchvision.
        load = transformers.AutoImageProcessor.from_pretrained
        self._processor = load(folder, backend="pil", **_SAFELY)

    def _prepare(self, sample: Image.Image) -> Inputs:
        return self._processor(sample, return_tensors="pt")

    def _inputs(self, prepared: list[Inputs]) -> Inputs:
        return {name: torch.cat([each[name] for each in prepared]) for name in prepared[0]}

    def _vectors(self, inputs: Inputs) -> torch.Tensor:
        outputs = getattr(self._model, "get_image_features", self._model)(**inputs)
        if self._has_pooler and outputs.get("pooler_output") is not None:
            return outputs.pooler_output.flatten(1)
        states = outputs.last_hidden_state
        return states[:, 0] if states.ndim == 3 else states.mean(dim=(2, 3))


class TextNetwork(Network):
    """Pools the tokens as a sentence-transformers model asks, and else takes their mean."""

    what = "texts"
    _probes = ("A word.", "A sentence that is long enough for the one before it to be padded.")

    def _model_class(self, config: Any) -> Any:
        """Of a model that also has a decoder, only the encoder's weights need be there."""
        if type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING:
            return transformers.AutoModelForTextEncoding
        return transformers.AutoModel

    def _set_up(self, folder: Path) -> None:
        if self._model.main_input_name != "input_ids":
            raise ValueError("it is no model of text")
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_SAFELY)
        if len(self._tokenizer) <= len(self._tokenizer.all_special_ids):
            raise ValueError("its vocabulary is missing")
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self._tokenizer.padding_side = "right"
        asked = _settings(folder / "sentence_bert_config.json").get("max_seq_length")
        positions = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        lengths = asked, positions, self._tokenizer.model_max_length, _MOST_TOKENS
        self._length = min(length for length in lengths if length and length > 0)
        self._poolings = _poolings(_settings(folder / "1_Pooling" / "config.json"))
        if self._model.config.is_encoder_decoder:
            self._model = self._model.get_encoder()
        self._padding = "longest"
        if not self._ignores_its_batch():  # as SigLIP, which pools the last position
            self._padding = "max_length"

    def _prepare(self, sample: str) -> str:
        return sample[: 100 * self._length] or " "

    def _inputs(self, prepared: list[str]) -> Inputs:
        return self._tokenizer(
            prepared,
            padding=self._padding,
            truncation=True,
            max_length=self._length,
            return_tensors="pt",
        )

    def _vectors(self, inputs: Inputs) -> torch.Tensor:
        if hasattr(self._model, "get_text_features"):
            return self._model.get_text_features(**inputs).pooler_output
        states, mask = self._model(**inputs).last_hidden_state, inputs["attention_mask"]
        return torch.cat([pool(states, mask) for pool in self._poolings], dim=1)


def _weighted_mean(states: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (states * weights[..., None]).sum(dim=1) / weights.sum(dim=1, keepdim=True).clamp(min=1)


# By the names of sentence-transformers. Texts are padded on the right.
_POOLINGS: dict[str, Pooling] = {
    "cls": lambda states, mask: states[:, 0],
    "max": lambda states, mask: states.masked_fill(mask[..., None] == 0, -torch.inf).amax(dim=1),
    "mean": _weighted_mean,
    "weightedmean": lambda states, mask: _weighted_mean(states, mask * mask.cumsum(dim=1)),
    "lasttoken": lambda states, mask: states[torch.arange(len(states)), mask.sum(dim=1) - 1],
}


def _poolings(settings: dict[str, Any]) -> list[Pooling]:
    """Those that a model asks for, whose vectors are joined, or else the mean."""
    marked = (
        re.fullmatch(r"pooling_mode_(.+?)(_tokens?)?", key) for key in settings if settings[key]
    )
    asked = settings.get("pooling_mode") or [found[1] for found in marked if found] or "mean"
    names = [asked] if isinstance(asked, str) else asked
    if unknown := [name for name in names if name not in _POOLINGS]:
        raise ValueError(f"it asks for the pooling {listing(unknown)}, which is not supported")
    return [_POOLINGS[name] for name in names]


def _settings(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}


NETWORKS = {network.what: network for network in (ImageNetwork, TextNetwork)}

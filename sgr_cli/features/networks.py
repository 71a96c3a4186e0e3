"""Running a pretrained model from a folder. Only this module imports PyTorch."""

import json
import re
import warnings
from abc import ABC, abstractmethod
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
_SAFE_LOADING: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
_MAX_TOKENS = 512
_MAX_THREADS = 16  # each holds one photo at its full size
_MIN_COSINE = 0.999  # between two vectors of one sample, which only rounding may set apart


class Network(ABC):
    """A loaded model that turns each sample into one float32 vector."""

    modality: str  # "images" or "texts"
    _probes: Sequence[Any]  # two dissimilar samples, to try the model on

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        if not any(folder.glob("model*.safetensors")):
            raise InputError(
                f"The encoder {name} has no model.safetensors. Weights in other formats can run "
                "code, so they are never loaded. Choose another model."
            )
        has_gpu = torch.accelerator.is_available()
        self.device_name = "GPU" if has_gpu else "CPU"
        self._device = torch.accelerator.current_accelerator() if has_gpu else "cpu"
        with self._wrap_model_errors():
            config = transformers.AutoConfig.from_pretrained(folder, **_SAFE_LOADING)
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
                **_SAFE_LOADING,
            )
            # Weights that the file lacks are drawn at random. Classifiers often lack the pooler.
            self._has_pooler = not report["missing_keys"]
            if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
                raise ValueError(f"it lacks the weights {listing(missing, 2)}")
            self._model.to(self._device).eval()
            self._load_preprocessor(folder)
            if not self._is_batch_independent():
                raise ValueError("it gives a sample another vector alone than in a batch")

    def embed_batches(
        self, batches: Sequence[Sequence[Any]], load: Callable[[Any], Any]
    ) -> Generator[np.ndarray, None, None]:
        """Yield each batch's vectors. Threads load and preprocess the next batch meanwhile."""

        def prepare(key: Any) -> Any:
            return self._preprocess(load(key))

        n_threads = min(joblib.cpu_count(), _MAX_THREADS)
        # Threads that silence Pillow's warnings can leave the filters changed.
        with (
            self._wrap_model_errors(),
            warnings.catch_warnings(),
            ThreadPoolExecutor(n_threads) as threads,
        ):
            upcoming = threads.map(prepare, batches[0])
            for following in [*batches[1:], []]:
                prepared = list(upcoming)
                upcoming = threads.map(prepare, following)
                yield self._embed(prepared)

    def _embed(self, prepared: list[Any]) -> np.ndarray:
        with torch.inference_mode():
            inputs = {name: x.to(self._device) for name, x in self._collate(prepared).items()}
            vectors = self._forward(inputs).float().cpu().numpy()
        if vectors.ndim != 2 or not np.isfinite(vectors).all():
            raise ValueError("it gives no finite vector for each sample")
        return vectors

    def _is_batch_independent(self) -> bool:
        """Whether a sample gets the same vector alone and in a batch, as the cache assumes."""
        prepared = [self._preprocess(sample) for sample in self._probes]
        alone, in_batch = self._embed(prepared[:1])[0], self._embed(prepared)[0]
        return alone @ in_batch >= _MIN_COSINE * np.linalg.norm(alone) * np.linalg.norm(in_batch)

    def _model_class(self, config: Any) -> Any:
        return transformers.AutoModel

    @abstractmethod
    def _load_preprocessor(self, folder: Path) -> None:
        """Load the image processor or the tokenizer."""

    @abstractmethod
    def _preprocess(self, sample: Any) -> Any:
        """Prepare one sample. Any thread may call this."""

    @abstractmethod
    def _collate(self, prepared: list[Any]) -> Inputs:
        """Join prepared samples into the model's inputs."""

    @abstractmethod
    def _forward(self, inputs: Inputs) -> torch.Tensor:
        """Run the model, and pool its output to one vector for each sample."""

    @contextmanager
    def _wrap_model_errors(self) -> Iterator[None]:
        """Silence the library, and turn whatever a model raises into an InputError."""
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
                f"The encoder {self.name} cannot embed {self.modality}: {cause}.\n"
                f"Give --encoder a model for {self.modality} that the transformers library knows."
            ) from error


class ImageNetwork(Network):
    """Takes a model's pooled output, or else its class token or its mean feature map."""

    modality = "images"
    _probes = (
        Image.radial_gradient("L").convert("RGB"),
        Image.linear_gradient("L").convert("RGB"),
    )

    def _load_preprocessor(self, folder: Path) -> None:
        if not any(folder.glob("*processor_config.json")):
            raise ValueError("it has no settings for preparing images")
        # Pillow always, so that the result is the same with and without torchvision.
        load = transformers.AutoImageProcessor.from_pretrained
        self._processor = load(folder, backend="pil", **_SAFE_LOADING)

    def _preprocess(self, sample: Image.Image) -> Inputs:
        return self._processor(sample, return_tensors="pt")

    def _collate(self, prepared: list[Inputs]) -> Inputs:
        return {name: torch.cat([inputs[name] for inputs in prepared]) for name in prepared[0]}

    def _forward(self, inputs: Inputs) -> torch.Tensor:
        outputs = getattr(self._model, "get_image_features", self._model)(**inputs)
        if self._has_pooler and outputs.get("pooler_output") is not None:
            return outputs.pooler_output.flatten(1)
        states = outputs.last_hidden_state
        return states[:, 0] if states.ndim == 3 else states.mean(dim=(2, 3))


class TextNetwork(Network):
    """Pools the tokens as a sentence-transformers model asks, and else takes their mean."""

    modality = "texts"
    _probes = ("A word.", "A sentence that is long enough for the one before it to be padded.")

    def _model_class(self, config: Any) -> Any:
        """Prefer the class of the encoder alone, so that a decoder's weights need not be there."""
        if type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING:
            return transformers.AutoModelForTextEncoding
        return transformers.AutoModel

    def _load_preprocessor(self, folder: Path) -> None:
        if self._model.main_input_name != "input_ids":
            raise ValueError("it is not a model of text")
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_SAFE_LOADING)
        if len(self._tokenizer) <= len(self._tokenizer.all_special_ids):
            raise ValueError("its vocabulary is missing")
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self._tokenizer.padding_side = "right"
        stated = _read_json(folder / "sentence_bert_config.json").get("max_seq_length")
        positions = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        lengths = stated, positions, self._tokenizer.model_max_length, _MAX_TOKENS
        self._max_length = min(length for length in lengths if length and length > 0)
        self._poolings = _select_poolings(_read_json(folder / "1_Pooling" / "config.json"))
        if self._model.config.is_encoder_decoder:
            self._model = self._model.get_encoder()
        self._padding = "longest"
        if not self._is_batch_independent():  # as SigLIP, which pools the last position
            self._padding = "max_length"

    def _preprocess(self, sample: str) -> str:
        return sample[: 100 * self._max_length] or " "  # spares the tokenizer huge texts

    def _collate(self, prepared: list[str]) -> Inputs:
        return self._tokenizer(
            prepared,
            padding=self._padding,
            truncation=True,
            max_length=self._max_length,
            return_tensors="pt",
        )

    def _forward(self, inputs: Inputs) -> torch.Tensor:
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


def _select_poolings(settings: dict[str, Any]) -> list[Pooling]:
    """Return the poolings that a model asks for, or else the mean. Their vectors are joined."""
    # Older models have a flag for each pooling, and newer ones the single key pooling_mode.
    flags = (key for key, value in settings.items() if value)
    matches = (re.fullmatch(r"pooling_mode_(.+?)(_tokens?)?", flag) for flag in flags)
    asked = settings.get("pooling_mode") or [match[1] for match in matches if match] or "mean"
    names = [asked] if isinstance(asked, str) else asked
    if unknown := [name for name in names if name not in _POOLINGS]:
        raise ValueError(f"it asks for the pooling {listing(unknown)}, which is not supported")
    return [_POOLINGS[name] for name in names]


def _read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}


NETWORKS = {network.modality: network for network in (ImageNetwork, TextNetwork)}

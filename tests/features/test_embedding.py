"""`--features embedding`, with real small models and a cache in a temporary folder."""

import json
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import threading
import weakref
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support.paths import ROOT

from sgr_cli.common.errors import InputError
from sgr_cli.datasets.images.pixels import ImageFiles
from sgr_cli.datasets.options import DataSection
from sgr_cli.features import FeaturePipeline, embedding
from sgr_cli.features.embedding import IMAGE_ENCODER, TEXT_ENCODER, Embedding
from sgr_cli.features.featurize import load_study_data
from sgr_cli.features.pipeline import FeaturesSection

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
hub = pytest.importorskip("huggingface_hub")

FOOD = ["The soup needs more salt.", "We baked bread today.", "Fry the onions in butter."]
SPORT = ["The striker scored twice.", "She won the tennis final.", "Our team lost the match."]
# Both have the same grey level, so only colour tells them apart.
COLOURS = {"red": (200, 50, 50), "green": (50, 126, 50)}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Embeddings go to a temporary folder, and the models stay where they are."""
    monkeypatch.setenv("HF_HUB_CACHE", hub.constants.HF_HUB_CACHE)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache" / "sgr" / "embeddings-1.sqlite"


@pytest.fixture
def photos():
    rng = np.random.default_rng(0)
    for name, colour in COLOURS.items():
        Path("photos", name).mkdir(parents=True)
        for i in range(2):
            pixels = colour + rng.integers(-20, 20, (30 + 9 * i, 40, 1))
            Image.fromarray(pixels.astype(np.uint8)).save(f"photos/{name}/{i}.png")
    return sorted(Path("photos").glob("*/*.png"))


@pytest.fixture
def texts():
    table = pd.DataFrame({"text": FOOD + SPORT, "label": ["food"] * 3 + ["sport"] * 3})
    table.to_csv("texts.csv", index=False)
    return table


@pytest.fixture
def embedded(monkeypatch):
    """The size of each batch that goes through a model."""
    from sgr_cli.features.networks import Network

    sizes, embed = [], Network.embed_batches

    def counting(network, batches, load):
        for vectors in embed(network, batches, load):
            sizes.append(len(vectors))
            yield vectors

    monkeypatch.setattr(Network, "embed_batches", counting)
    return sizes


def tiny_vit(folder, seed=0):
    """A classifier, whose file has no weights for the pooler that its base model makes."""
    torch.manual_seed(seed)
    config = transformers.ViTConfig(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=32
    )
    model = transformers.ViTForImageClassification(config).eval()
    model.save_pretrained(folder)
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}
    Path(folder, "preprocessor_config.json").write_text(json.dumps(settings))
    return model


def rows_of(source, encoder=None):
    features = FeaturesSection(kind="embedding", encoder=encoder)
    return load_study_data(DataSection(source=source), features).rows


def plain_inputs(encoder, paths):
    processor = transformers.AutoImageProcessor.from_pretrained(encoder, backend="pil")
    return processor([Image.open(path) for path in paths], return_tensors="pt")


def unit(vectors):
    return torch.nn.functional.normalize(vectors).detach().numpy()


def test_photos_of_mixed_sizes_get_the_models_own_vectors_in_colour(photos):
    rows = rows_of("photos")
    model = transformers.AutoModel.from_pretrained(IMAGE_ENCODER)
    with torch.inference_mode():
        expected = unit(model(**plain_inputs(IMAGE_ENCODER, photos)).pooler_output)
    assert rows == pytest.approx(expected, abs=1e-5)
    assert rows[0] @ rows[1] > rows[0] @ rows[2]


def test_text_gets_the_published_similarities():
    # The example of the sentence-transformers quickstart, which prints these three figures.
    sentences = [
        "The weather is lovely today.",
        "It's so sunny outside!",
        "He drove to the stadium.",
    ]
    rows = Embedding(TEXT_ENCODER).transform([*sentences, None, " ", "word " * 100_000])
    assert (rows[:3] @ rows[:3].T)[np.triu_indices(3, 1)] == pytest.approx(
        [0.6660, 0.1046, 0.1411], abs=1e-3
    )
    assert np.linalg.norm(rows, axis=1) == pytest.approx([1, 1, 1, 0, 0, 1])


def test_a_text_model_is_pooled_as_its_settings_ask():
    tokenizer = transformers.AutoTokenizer.from_pretrained(TEXT_ENCODER)
    config = transformers.BertConfig(hidden_size=12, num_hidden_layers=1)
    model = transformers.BertModel(config).eval()
    model.save_pretrained("bert")
    tokenizer.save_pretrained("bert")
    states = [model(**tokenizer(text, return_tensors="pt"))[0][0] for text in FOOD]
    Path("bert/1_Pooling").mkdir()
    settings = Path("bert/1_Pooling/config.json")
    pools = {
        "cls_token": lambda x: x[0],
        "lasttoken": lambda x: x[-1],
        "mean_tokens": lambda x: x.mean(dim=0),
        "max_tokens": lambda x: x.max(dim=0).values,
        "weightedmean_tokens": lambda x: torch.arange(1.0, len(x) + 1) @ x,
        "cls_token mean_tokens": lambda x: torch.cat([x[0], x.mean(dim=0)]),
    }
    for modes, pool in pools.items():
        settings.write_text(json.dumps({f"pooling_mode_{mode}": True for mode in modes.split()}))
        expected = torch.stack([pool(each) for each in states])
        assert Embedding("bert").transform(FOOD) == pytest.approx(unit(expected), abs=1e-5)
    settings.write_text(json.dumps({"pooling_mode": "attention"}))
    with pytest.raises(InputError, match="the pooling attention"):
        Embedding("bert").transform(FOOD)


def test_text_that_the_default_model_cannot_read_gets_a_warning(caplog):
    Embedding(TEXT_ENCODER).transform(FOOD)
    assert "only English" not in caplog.text
    Embedding(TEXT_ENCODER).transform(["汤需要加盐"])
    assert "multilingual" in caplog.text


@pytest.mark.parametrize("others", [{}, {"stars": [1, 2, 3, 3, 2, 1]}])
def test_predict_understands_words_that_training_never_saw(sgr, texts, others):
    texts.assign(**others).to_csv("train.csv", index=False)
    new = ["A recipe for pasta with garlic", "Goalkeeper saves a penalty"]
    pd.DataFrame({"text": new, **dict.fromkeys(others, 2)}).to_csv("new.csv", index=False)
    options = "--features", "embedding", "--method", "sklearn.linear_model.RidgeClassifier"
    sgr("predict", "train.csv", "new.csv", "--out", "p.csv", *options)
    assert pd.read_csv("p.csv")["predicted"].tolist() == ["food", "sport"]


def test_a_colour_array_gives_what_its_files_give_and_no_random_pooler_is_used(photos):
    model, same_size = tiny_vit("vit"), photos[::2]
    np.savez("photos.npz", X=[np.asarray(Image.open(path)) for path in same_size], y=[0, 1])
    expected = unit(model.vit(**plain_inputs("vit", photos)).last_hidden_state[:, 0])
    assert rows_of("photos", "vit") == pytest.approx(expected, abs=1e-5)
    assert rows_of("photos.npz", "vit") == pytest.approx(expected[::2], abs=1e-5)
    arrays = [np.asarray(Image.open(path), float) for path in photos]
    given = FeaturePipeline(kind="embedding", encoder="vit").extract_images(arrays.__getitem__, 4)
    assert given == pytest.approx(expected, abs=1e-5)


def test_the_cache_goes_by_the_content_of_photos_and_models(photos, embedded):
    tiny_vit("vit")
    first = rows_of("photos", "vit")
    photos[0].rename(photos[0].with_name("0-renamed.png"))
    shutil.copytree("vit", "copy")
    assert np.array_equal(rows_of("photos", "copy"), first)
    assert embedded == [4]
    Image.new("RGB", (9, 9), "blue").save(photos[1])
    assert not np.allclose(rows_of("photos", "vit")[1], first[1])
    tiny_vit("vit", seed=1)
    assert not np.allclose(rows_of("photos", "vit")[2], first[2])
    assert embedded == [4, 1, 4]


def test_an_interrupted_run_keeps_its_batches_and_holds_a_photo_for_each_thread(
    photos, embedded, monkeypatch
):
    tiny_vit("vit")
    monkeypatch.setattr(embedding, "_BATCH_SIZE", 3)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    picture, seen, held = ImageFiles.__getitem__, [], []

    def watched(files, row):
        held.append(sum(each() is not None for each in seen))
        if len(held) == 4:
            raise KeyboardInterrupt
        seen.append(weakref.ref(image := picture(files, row)))
        return image

    monkeypatch.setattr(ImageFiles, "__getitem__", watched)
    with pytest.raises(KeyboardInterrupt):
        rows_of("photos", "vit")
    rows_of("photos", "vit")
    assert embedded == [3, 1]
    assert max(held) == 0


def test_photos_are_prepared_side_by_side(photos, monkeypatch):
    tiny_vit("vit")
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    picture, both = ImageFiles.__getitem__, threading.Barrier(2, timeout=60)

    def waiting(files, row):
        both.wait()
        return picture(files, row)

    monkeypatch.setattr(ImageFiles, "__getitem__", waiting)
    assert len(rows_of("photos", "vit")) == 4


def test_a_model_that_pools_the_last_position_is_padded_to_its_length():
    tokenizer = transformers.AutoTokenizer.from_pretrained(TEXT_ENCODER)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.SiglipConfig(text_config=sizes, vision_config=sizes)
    torch.manual_seed(0)
    model = transformers.SiglipModel(config).eval()
    model.save_pretrained("siglip")
    tokenizer.save_pretrained("siglip")
    inputs = tokenizer(FOOD, padding="max_length", max_length=64, return_tensors="pt")
    expected = unit(model.get_text_features(**inputs).pooler_output)
    assert Embedding("siglip").transform(FOOD[1:2])[0] == pytest.approx(expected[1], abs=1e-5)
    assert Embedding("siglip").transform(FOOD) == pytest.approx(expected, abs=1e-5)


def test_a_masked_autoencoder_sees_the_whole_photo(photos):
    tiny_vit("mae")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.ViTMAEModel(transformers.ViTMAEConfig(image_size=32, **sizes)).eval()
    model.save_pretrained("mae")
    model.config.mask_ratio = 0.0
    expected = unit(model(**plain_inputs("mae", photos)).last_hidden_state[:, 0])
    assert rows_of("photos", "mae") == pytest.approx(expected, abs=1e-5)


def test_a_model_whose_vectors_depend_on_the_batch_is_refused(photos, monkeypatch):
    tiny_vit("vit")
    forward = transformers.ViTModel.forward

    def mixing(model, pixel_values):
        return forward(model, pixel_values - pixel_values.mean(dim=0))

    monkeypatch.setattr(transformers.ViTModel, "forward", mixing)
    with pytest.raises(InputError, match="another vector alone than in a batch"):
        rows_of("photos", "vit")


@pytest.mark.parametrize("kind", ["T5EncoderModel", "T5ForConditionalGeneration"])
def test_t5_is_read_by_its_encoder_with_or_without_a_decoder(kind):
    tokenizer = transformers.AutoTokenizer.from_pretrained(TEXT_ENCODER)
    config = transformers.T5Config(d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    model = getattr(transformers, kind)(config).eval()
    model.save_pretrained("t5")
    tokenizer.save_pretrained("t5")
    states = [model.encoder(tokenizer(text, return_tensors="pt").input_ids)[0] for text in FOOD]
    expected = unit(torch.cat([each.mean(dim=1) for each in states]))
    assert Embedding("t5").transform(FOOD) == pytest.approx(expected, abs=1e-5)


def test_a_run_that_another_overtakes_gives_the_same_vectors(photos, cache, monkeypatch):
    tiny_vit("vit")
    picture, other = ImageFiles.__getitem__, []

    def overtaken(files, row):
        monkeypatch.setattr(ImageFiles, "__getitem__", picture)
        other.append(rows_of("photos", "vit"))
        return picture(files, row)

    monkeypatch.setattr(ImageFiles, "__getitem__", overtaken)
    assert np.array_equal(rows_of("photos", "vit"), other[0])
    with closing(sqlite3.connect(cache)) as stored:
        assert stored.execute("SELECT count(*) FROM vectors").fetchone() == (4,)


def test_a_second_run_needs_neither_pytorch_nor_the_network(sgr, texts):
    first = sgr("inspect", "texts.csv", "--features", "embedding", "--json")
    assert "New texts: 6" in first.err
    script = (
        "import socket, sys; from sgr_cli.cli import sgr\n"
        "socket.socket.connect = socket.getaddrinfo = None\n"
        "sgr(sys.argv[1:], standalone_mode=False)\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    arguments = "inspect", "texts.csv", "--features", "embedding", "--json"
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    second = subprocess.check_output([sys.executable, "-c", script, *arguments], env=environment)
    assert json.loads(second) == json.loads(first.out)
    assert json.loads(second)["n_features"] == 384


class Mark:
    def __reduce__(self):
        return Path.touch, (Path("ran").resolve(),)


def test_neither_a_models_code_nor_its_pickles_are_run(sgr, photos):
    options = "inspect", "photos", "--features", "embedding", "--encoder"
    tiny_vit("coded")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    Path("coded/config.json").write_text(json.dumps(config))
    Path("coded/own.py").write_text(f"open({str(Path('ran').resolve())!r}, 'w')")
    assert "code of its own" in sgr(*options, "coded", status=2).err
    tiny_vit("pickled")
    Path("pickled/model.safetensors").unlink()
    Path("pickled/pytorch_model.bin").write_bytes(pickle.dumps(Mark()))
    assert "no model.safetensors" in sgr(*options, "pickled", status=2).err
    assert not Path("ran").exists()
    tiny_vit("kernel")
    config = json.loads(Path("kernel/config.json").read_text()) | {"attn_implementation": "own"}
    Path("kernel/config.json").write_text(json.dumps(config))
    assert "n_features: 16" in sgr(*options, "kernel").out


def test_what_cannot_be_embedded_is_refused(sgr, photos, texts, cache, monkeypatch):
    def refusal(source, *options):
        return sgr("inspect", source, "--features", "embedding", *options, status=2).err

    tiny_vit("vit")
    texts.assign(text=np.arange(6) / 7).to_csv("numbers.csv", index=False)
    assert "needs images or a column of text" in refusal("numbers.csv")
    assert "cannot embed texts" in refusal("texts.csv", "--encoder", "vit")
    assert "cannot embed images" in refusal("photos", "--encoder", TEXT_ENCODER)
    assert "is not a folder" in refusal("photos", "--encoder", "./no/such/folder")
    assert "--features embedding" in sgr("inspect", "photos", "--encoder", "vit", status=2).err
    cache.write_bytes(b"damaged" * 1000)
    assert str(cache) in refusal("photos", "--encoder", "vit")
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pip install ".[embed]"' in refusal("photos")

"""Photos, videos and stand-in models whose right answers are known."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image
from PIL.ExifTags import IFD


def save_photo(path, colour=(0, 0, 0), *, size=(64, 48), gps=None, exif=None, **options):
    tags = Image.Exif()
    for section, values in ((IFD.GPSInfo, gps), (IFD.Exif, exif)):
        if values:
            tags[section] = values
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path, exif=tags.tobytes(), **options)
    return path


def numbered_photos(folder, count):
    """Each photo's red level is its number."""
    for number in range(count):
        save_photo(folder / f"{number:03}.png", (number, 0, 0))
    return folder


def compass_sphere(width=1024):
    """A panorama whose red rises toward its middle, green toward 90° right of that, and blue downward."""
    yaw, pitch = np.meshgrid(
        np.linspace(-np.pi, np.pi, width), np.linspace(np.pi / 2, -np.pi / 2, width // 2)
    )
    ray = np.dstack([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), -np.sin(pitch)])
    return Image.fromarray(np.round(128 + 100 * ray).astype(np.uint8))


def save_video(path, seconds, *, rotation=0, **options):
    """Ten frames a second. The upper half is a grey of 10 levels for each whole second; the rest is white."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", Fraction(10), width=64, height=48, options={"g": "25"})
        if rotation:
            stream.set_display_rotation(rotation)
        for number in range(round(seconds * 10)):
            pixels = np.full((48, 64, 3), 255, np.uint8)
            pixels[:24] = number // 10 * 10
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    return path


class ColourMeter:
    """Stands in for an Analyser. Its values are an image's mean red and green, times `gain`."""

    label, side_px = "Colours", 364

    def __init__(self, gain=1):
        self.gain, self.seen = gain, []

    def view_of(self, image):
        return np.asarray(image).mean((0, 1)) * self.gain

    def values_of(self, views):
        self.seen += [round(view[0]) for view in views]
        return [{"red": view[0], "green": view[1]} for view in views]

    def analyse(self, image):
        from streetphys_core.perception.pipeline import Analysis

        return Analysis(None, dict(zip(("red", "green"), self.view_of(image), strict=False)))

    def to(self, device):
        return self


def tiny_siglip(folder):
    """Save a random SigLIP of one layer as `folder/siglip`, so that `folder` serves as a backbone's."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import SiglipConfig, SiglipModel

    tokens = ["</s>", "<unk>", *map(chr, range(33, 127))]
    tokenizer = Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, [], unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 0)])
    small = {"num_hidden_layers": 1, "intermediate_size": 32}
    text = small | {"vocab_size": len(tokens), "bos_token_id": None, "eos_token_id": 0}
    torch.manual_seed(0)
    network = SiglipModel(SiglipConfig(text_config=text, vision_config=small | {"image_size": 32})).eval()
    for name, weights in network.named_parameters():
        if name.endswith("bias"):
            weights.data += 0.1 * torch.randn_like(weights)
    network.save_pretrained(folder / "siglip")
    tokenizer.save(str(folder / "siglip" / "tokenizer.json"))
    return network

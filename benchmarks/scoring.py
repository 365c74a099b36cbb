"""From JPEG to shares and six scores, beside six ViT-B/16 at 384 px and SegFormer-B0 at 512 px.

python -m benchmarks.scoring PHOTO_FOLDER [--photos 60] [--rounds 3] [--cpu]

Each round times all three in turn, and the medians are reported. Loading the models is left out.
--cpu counts seconds of CPU, for a machine that is busy.
"""

import argparse
import itertools
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from transformers import (
    SegformerConfig,
    SegformerForSemanticSegmentation,
    ViTConfig,
    ViTForImageClassification,
)

from streetphys_core.perception.batch import score_source
from streetphys_core.perception.pipeline import load_analyser
from streetphys_core.readers.photos import find_photos

SMALL_PX, LARGE_PX = (640, 480), (4032, 3024)


def mosaic(tiles):
    """Twelve megapixels of real detail. An enlarged photo would be unfairly quick to decode."""
    large = Image.new("RGB", LARGE_PX)
    corners = itertools.product(range(0, LARGE_PX[0], SMALL_PX[0]), range(0, LARGE_PX[1], SMALL_PX[1]))
    for corner, tile in zip(corners, itertools.cycle(tiles)):
        large.paste(tile, corner)
    return large


def save_copies(image, folder, count):
    folder.mkdir()
    image.save(folder / "0.jpg", quality=90)
    for number in range(1, count):
        shutil.copy(folder / "0.jpg", folder / f"{number}.jpg")
    return folder


def usual_stack():
    """Random weights take as long as trained ones, and one ViT run six times as long as six."""
    vit = ViTForImageClassification(ViTConfig(image_size=384)).eval()
    segformer = SegformerForSemanticSegmentation(SegformerConfig(num_labels=150)).eval()

    def batch(image, side):
        pixels = np.array(image.resize((side, side), Image.Resampling.BILINEAR))
        return torch.from_numpy(pixels).permute(2, 0, 1)[None] / 127.5 - 1

    @torch.inference_mode()
    def analyse(path, criteria=6):
        with Image.open(path) as image:
            for_scores, for_shares = batch(image, 384), batch(image, 512)
        scores = [vit(for_scores).logits.softmax(1) for _ in range(criteria)]
        return scores, segformer(for_shares).logits.argmax(1).flatten().bincount(minlength=150)

    return analyse


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter

    def seconds(job):
        start = clock()
        job()
        return clock() - start

    tiles = [ImageOps.fit(photo.open(), SMALL_PX) for photo in find_photos(options.folder)[:49]]
    analyser, usual = load_analyser(), usual_stack()

    with tempfile.TemporaryDirectory() as scratch:
        small = save_copies(tiles[0], Path(scratch) / "small", options.photos)
        large = save_copies(mosaic(tiles), Path(scratch) / "large", options.photos)
        megabytes = (large / "0.jpg").stat().st_size / 1e6

        def ours(folder):
            output = Path(scratch) / "scores.csv"
            return seconds(lambda: score_source(folder, output, analyser=analyser)) / options.photos

        usual(small / "0.jpg", criteria=1)
        rounds = [
            (seconds(lambda: usual(small / "0.jpg")), ours(small), ours(large)) for _ in range(options.rounds)
        ]
    usual_s, small_s, large_s = map(statistics.median, zip(*rounds, strict=True))
    print(f"{torch.get_num_threads()} threads, seconds an image")
    print(f"Six ViT-B/16 and SegFormer-B0    {usual_s:.3f}")
    print(f"StreetPhys, 640 x 480            {small_s:.3f}  {usual_s / small_s:.1f} times as fast")
    print(f"StreetPhys, 12 MP of {megabytes:.1f} MB      {large_s:.3f}  {small_s / large_s:.0%} of that rate")


if __name__ == "__main__":
    main()

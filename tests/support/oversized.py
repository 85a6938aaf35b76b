"""Inputs just past each limit, and ones below them that a careless reader takes minutes over.

Run as a script, it reads each under a cap on memory and prints what happened, as JSON.
"""

import json
import struct
import sys
import zipfile
import zlib
from pathlib import Path

from darkloom.darknet_files.names import read_names
from darkloom.datasets.formats import read_dataset
from darkloom.datasets.formats.archives import unpacked
from darkloom.errors import DarkloomError
from darkloom.graph.request import PlanRequest
from darkloom.kernels.base import Device
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.models.weights import read_parameters
from darkloom.vision.pictures import read_picture
from support.labels import lay_out, voc_xml
from support.networks import architecture_of, cfg_text

SPARE_MB = 400
MOST_CPU_S = 90
COCO = '{"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [%s], "annotations": [%s]}'
CSV = "filename,class,xmin,ymin,xmax,ymax"


def labels(folder, files):
    reading = read_dataset(lay_out(folder, "a.jpg", files=files))
    return reading.notes[-1] if reading.notes else "read"


def padded(folder, name, start, megabytes):
    """Its zeros take no room on the disk."""
    with lay_out(folder, "a.jpg", files={name: start}).joinpath(name).open("r+b") as file:
        file.truncate(megabytes * 1_000_000 + 1)
    return folder / name


def large_labels(name, start, megabytes):
    return lambda folder: labels(padded(folder, name, start, megabytes).parent, {})


def png(folder, side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    header = chunk(b"IHDR", struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0))
    content = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(999)))
    return lay_out(folder, files={"a.png": content}) / "a.png"


def unzip(folder, name="a.txt", claimed_mb=0, copies=1, method=zipfile.ZIP_DEFLATED):
    """Only the listing tells of the size and of the copies."""
    folder.mkdir()
    with zipfile.ZipFile(path := folder / "x.zip", "w", method) as archive:
        archive.writestr(name, "")
        archive.getinfo(name).file_size = claimed_mb * 1_000_000
    data = path.read_bytes()
    start, stop = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    listing = data[start:stop] * copies
    end = data[stop : stop + 12] + struct.pack("<I", len(listing)) + data[stop + 16 :]
    path.write_bytes(data[:start] + listing + end)
    with unpacked(path, folder / "media"):
        pass


def cfg(folder, layers, **net):
    return Architecture.read(lay_out(folder, files={"x": cfg_text(layers, **net)}) / "x")


def weights(folder, layers):
    return read_parameters(architecture_of(layers), padded(folder, "x", "", 5_000), True) and "read"


def unrolled(folder):
    architecture = cfg(folder, "[gru] output=1 " * 99, net="inputs=1 time_steps=4096")
    architecture.trace(PlanRequest(4096, 1, 1))


def yaml_bomb(levels):
    lines = (f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]" for n in range(levels))
    return "\n".join(["k0: &k0 [a]", *lines, f"names: *k{levels}"])


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 9}">' for n in range(12))

PAST_A_LIMIT = {
    "pixels": (lambda f: read_picture(png(f, 15_812)), "limit of 250 megapixels"),
    "pixels and memory": (lambda f: read_picture(png(f, 15_000)), "more memory than is free"),
    "far more pixels": (lambda f: read_picture(png(f, 10**6)), "limit of 250 megapixels"),
    "picture": (lambda f: read_picture(padded(f, "x.jpg", "", 1_000)), "limit of 1,000 MB"),
    "folders": (lambda f: labels(f, {"d/" * 101 + "x": ""}), "limit of 100 levels"),
    "zipped folders": (lambda f: unzip(f, "d/" * 5_000 + "x"), "limit of 100 levels"),
    "zip entries": (lambda f: unzip(f, "a", copies=1_000_001), "limit of 1,000,000 files"),
    "zip size": (lambda f: unzip(f, claimed_mb=100_001), "limit of 100,000 MB"),
    "zip growth": (lambda f: unzip(f, claimed_mb=201), "limit of 100 times"),
    "zip method": (lambda f: unzip(f, method=zipfile.ZIP_BZIP2), "Unpack it yourself"),
    "txt": (large_labels("a.txt", "0 .5 .5 .2 .2\n", 20), "limit of 20 MB"),
    "voc": (large_labels("a.xml", voc_xml(), 20), "limit of 20 MB"),
    "cvat": (large_labels("x.xml", "<annotations>", 200), "limit of 200 MB"),
    "csv": (large_labels("x.csv", f"{CSV}\n", 500), "limit of 500 MB"),
    "cell": (lambda f: labels(f, {"x.csv": f"{CSV}\n{'x' * 20_000_001}"}), "limit of 20 MB"),
    "json": (large_labels("x.json", COCO, 2_000), "limit of 2,000 MB"),
    "json and memory": (large_labels("x.json", COCO, 1_000), "more memory than is free"),
    "yaml": (large_labels("x.yaml", "names: [a]\n", 1), "limit of 1 MB"),
    "names": (lambda f: read_names(padded(f, "x.names", "", 10)), "limit of 10 MB"),
    "json depth": (lambda f: labels(f, {"x.json": COCO % ("", "[" * 10**6)}), "100 levels"),
    "xml depth": (lambda f: labels(f, {"a.xml": "<annotation>" * 10**6}), "100 levels"),
    "yaml depth": (lambda f: labels(f, {"x.yaml": "names: " + "[" * 10**5}), "100 levels"),
    "yaml aliases": (lambda f: labels(f, {"x.yaml": yaml_bomb(12)}), "limit of 100 aliases"),
    "fewer aliases": (lambda f: labels(f, {"x.yaml": yaml_bomb(11)}), "are not a list"),
    "xml entities": (
        lambda f: labels(f, {"a.xml": f"<!DOCTYPE a [{ENTITIES}]><annotation>&e12;</annotation>"}),
        "declares XML entities",
    ),
    "xml defaults": (
        lambda f: labels(f, {"a.xml": '<!DOCTYPE a [<!ATTLIST a b CDATA "c">]><annotation>'}),
        "declares XML attributes",
    ),
    "classes": (
        lambda f: labels(f, {"a.xml": voc_xml(*((n, 1, 1, 9, 9) for n in range(10_001)))}),
        "limit of 10,000 classes",
    ),
    "class name": (
        lambda f: labels(f, {"a.xml": voc_xml(("x" * 1_001, 1, 1, 9, 9))}),
        "limit of 1,000 characters",
    ),
    "faults": (
        lambda f: labels(f, {"x.csv": f"{CSV}\n" + ",,,,,,x\n" * 100_002}),
        "2 more faults, not listed",
    ),
    "cfg": (lambda f: Architecture.read(padded(f, "x", "[net]", 2)), "limit of 2 MB"),
    "sections": (lambda f: cfg(f, "[empty] " * 5_000), "the limit is 5,000"),
    "side": (lambda f: cfg(f, "[empty]", net="width=16385"), "at most 16,384"),
    "time steps": (lambda f: cfg(f, "[rnn]", net="inputs=1 time_steps=4097"), "at most 4,096"),
    "ops": (unrolled, "limit of 200,000 ops"),
    "weights": (lambda f: cfg(f, "[conv] filters=40000 " * 2), "limit of 4 GB"),
    "output": (lambda f: cfg(f, "[upsample] stride=1000 " * 2), "limit of 4 GB"),
    "output with coordinates": (
        lambda f: cfg(f, "[conv] filters=9 coordconv=1", net="width=16384 height=16384 channels=1"),
        "limit of 4 GB",
    ),
    "weights and memory": (
        lambda f: Network(cfg(f, "[conv] filters=30000 " * 2), Device()),
        "more memory than is free",
    ),
    "maps and memory": (
        lambda f: Network(cfg(f, "[upsample] stride=1000"), Device()).plan(
            PlanRequest(1, 6, 8, (0,))
        ),
        "more memory than is free",
    ),
    "weights file": (lambda f: weights(f, "[conv]"), "has 5,000,000,001 bytes"),
    "unread weights": (lambda f: weights(f, "[conv] [conv] dontload=1"), "read"),
}


def _many(pattern, count, between=","):
    return between.join(pattern.replace("#", str(n)) for n in range(count))


def _via(count):
    region = '{"shape_attributes": {"name": "rect"}, "region_attributes": {%s}}'
    return '{"a": {"filename": "a.jpg", "regions": [%s]}}' % (region % _many('"k#": "x"', count))


def _label_studio(count):
    results = _many('{"from_name": "a", "id": "r", "value": {"x": 1, "k#": 1}}', count)
    return '[{"data": {"image": "a.jpg"}, "annotations": [{"result": [' + results + "]}]}]"


def _files_for_one_picture(count):
    rows = [f"a.jpg,cat,1,1,{2 + n % 600},{2 + n // 600}" for n in range(count)]
    return {f"{n}.csv": "\n".join([CSV, *rows[n : n + 20]]) for n in range(0, count, 20)}


LONG = {
    "lines": lambda f, n: labels(f, {"a.txt": "0 .5 .5 .2 .2\n" * n}),
    "categories": lambda f, n: labels(
        f, {"x.json": COCO % (_many('{"id": 0, "name": "a", "supercategory": "none"}', n), "")}
    ),
    "attributes": lambda f, n: labels(f, {"x.json": _via(n)}),
    "results of one shape": lambda f, n: labels(f, {"x.json": _label_studio(n)}),
    "columns": lambda f, n: labels(f, {"x.csv": f"{CSV},{_many('c#', n)}\n" + "a.jpg\n" * n}),
    "files for one picture": lambda f, n: labels(f, _files_for_one_picture(n)),
    "digits": lambda f, n: cfg(f, f"[conv] size={'1' * 20 * n}x"),
    "routes": lambda f, n: cfg(f, f"[empty] [route] layers={_many('0', n)}"),
    "layers": lambda f, n: cfg(f, "[conv] " + "[conv] [conv] share_index=-1 " * (n // 20)),
}
"""Each takes a folder and a length, of up to 40,000."""


def outcome(case, *arguments):
    try:
        return str(case(*arguments))
    except DarkloomError as error:
        return str(error)


def main(scratch):
    import resource

    pages = int(Path("/proc/self/statm").read_text().split()[0])
    most_bytes = pages * resource.getpagesize() + SPARE_MB * 1_000_000
    resource.setrlimit(resource.RLIMIT_AS, (most_bytes, most_bytes))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_S, MOST_CPU_S))
    for name, (case, _) in PAST_A_LIMIT.items():
        print(json.dumps([name, outcome(case, scratch / name)]), flush=True)
    for name, case in LONG.items():
        print(json.dumps([name, outcome(case, scratch / name, 30_000)]), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

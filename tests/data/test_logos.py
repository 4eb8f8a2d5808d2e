import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolo9000.data import open_backgrounds, open_dataset
from yolo9000.data.report import summarise
from yolo9000.errors import InputError

IMAGES = "flickr_logos_27_dataset_images"
BOXES = "flickr_logos_27_dataset_training_set_annotation.txt"
QUERIES = "flickr_logos_27_dataset_query_set_annotation.txt"


def contents(dataset):
    """Each image's stem, with the class and corners of its boxes."""
    return {
        sample.path.stem: [
            (dataset.classes[k], *box) for k, box in zip(sample.labels, sample.boxes.tolist(), strict=True)
        ]
        for sample in dataset
    }


def dropped(dataset):
    return {reason: each.count for reason, each in dataset.dropped.items()}


def flickr27(files):
    """a and b are in early subsets, c and d only in the last; b is a copy of d."""
    for name, width in zip("abcd", (100, 101, 102, 101), strict=True):
        files.image(f"{IMAGES}/{name}.jpg", (width, 50))
    rows = [f"a.jpg Nike {subset} 1 2 30 40 " for subset in range(1, 7)]
    rows += ["a.jpg HP 6 5 5 9 9 ", "a.jpg HP 5 3 7 3 7 ", "a.jpg HP 6 3 7 3 7 ", "b.jpg HP 5 0 0 8 8 "]
    files.text(BOXES, "\n".join([*rows, "c.jpg Puma 6 1 1 7 7 ", "d.jpg HP 6 0 0 8 8 "]))
    files.text(QUERIES, "a.jpg\tNike\nb.jpg\tnone\nc.jpg\tHP\n")
    return files.root


def flickr32(files):
    for name in ("HP/a", "adidas/b", "no-logo/c", "adidas/d"):
        files.image(f"classes/jpg/{name}.jpg")
    for name, rows in {"hp/a": "1 2 30 40\n50 5 10 10", "adidas/b": "0 0 8 8", "adidas/d": "1 1 2 2"}.items():
        files.text(f"classes/masks/{name}.jpg.bboxes.txt", f"x y width height\n{rows}\n")
        files.image(f"classes/masks/{name}.jpg.mask.0.png")
    files.text("trainset.txt", "HP,a.jpg\n")
    files.text("valset.txt", "adidas,b.jpg\nno-logo,c.jpg\n")
    files.text("testset.txt", "adidas,d.jpg\n")
    return files.root


def flickr47(files):
    files.text("className2ClassID.txt", "adidas_text\t7\nHP\t0\nadidas_symbol\t1\nred_bull\t9\n")
    for name in ("train/000000/a", "train/000000/a.mask00", "train/no-logo/b", "test/000000/c"):
        files.image(f"{name}.png")
    files.text("train/000000/a.gt_data.txt", "1 2 30 40 7 -1 mask00 0 1\n5 5 9 9 0 -1 mask01 1 0\n")
    files.text("test/000000/c.gt_data.txt", "0 0 8 8 1 -1 mask00 0 0\n")
    files.text("train/filelist.txt", "./000000/a.png\n./no-logo/b.png\n")
    files.text("train/filelist-logosonly.txt", "./000000/a.png\n")
    files.text("test/filelist.txt", "./000000/c.png\n")
    return files.root


def test_flickr27_holds_out_the_last_subset_and_its_copies(files):
    root = flickr27(files)
    train, val = open_dataset(root, "train"), open_dataset(root, "val")
    assert contents(train) == {"a": [("Nike", 1, 2, 30, 40), ("HP", 5, 5, 9, 9)]}
    assert dropped(train) == {"box empty or inverted": 1, "image is a copy of a held-out one": 1}
    assert contents(val) == {"c": [("Puma", 1, 1, 7, 7)], "d": [("HP", 0, 0, 8, 8)]}
    assert train.classes == val.classes == ("HP", "Nike", "Puma")


def test_flickr27_test_list_decides_what_is_held_out(files):
    root = flickr27(files)
    assert list(contents(open_dataset(root, "train"))) == ["a"]
    listed = files.text("test-images.txt", "c.jpg\na.jpg\n")
    assert list(contents(open_dataset(root, "train"))) == ["b"]
    for path, split in [(root, "val"), (root / BOXES, "val"), (listed, "val"), (listed, "train")]:
        assert list(contents(open_dataset(path, split))) == ["c", "a"]


def test_query_images_of_no_brand_have_no_label_and_are_not_trained_on(files):
    file = flickr27(files) / QUERIES
    queries = open_dataset(file, "val")
    assert (queries.has_boxes, queries.classes, queries.counts().tolist()) == (False, ("HP", "Nike"), [1, 1])
    assert [sample.label for sample in queries] == [1, -1, 0]
    assert "(1 of no class)" in summarise(queries)
    train = open_dataset(file, "train")
    assert ([sample.label for sample in train], sum(dropped(train).values())) == ([1, 0], 1)


def test_the_real_flickr27(shared):
    root = shared / "flickrlogos27"
    train, val, queries = open_dataset(root, "train"), open_dataset(root, "val"), open_dataset(root / QUERIES, "val")
    assert [(len(each), each.counts().sum()) for each in (train, val, queries)] == [(674, 1070), (133, 188), (270, 135)]
    assert len(train.classes) == 27
    assert train.classes == val.classes == queries.classes
    assert dropped(train) == {"box empty or inverted": 1}
    assert [sample.path.name for sample in val] == (root / "test-images.txt").read_text().split()
    assert {sample.path.read_bytes() for sample in val}.isdisjoint(sample.path.read_bytes() for sample in train)


def test_flickr32(files):
    root = flickr32(files)
    train = open_dataset(root, "train")
    assert (train.classes, contents(train)) == (("adidas", "HP"), {"a": [("HP", 1, 2, 31, 42), ("HP", 50, 5, 60, 15)]})
    assert contents(open_dataset(root / "valset.txt", "train")) == {"b": [("adidas", 0, 0, 8, 8)], "c": []}
    files.text("trainvalset.txt", "HP,a.jpg\nadidas,b.jpg\nno-logo,c.jpg\n")
    assert list(contents(open_dataset(root / "classes", "train"))) == ["a", "b", "c"]
    assert list(contents(open_dataset(root, "val"))) == ["d"]


def test_flickr32_keeps_spaces_in_names_and_counts_what_it_cannot_use(files):
    root = flickr32(files)
    files.image("classes/jpg/Red Bull/my can.jpg")
    files.text("classes/masks/red bull/my can.jpg.bboxes.txt", "1 1 2 2")
    files.text("classes/masks/hp/a.jpg.bboxes.txt", "")
    files.text("trainset.txt", "Red Bull,my can.jpg\nHP,a.jpg\nHP\0,a.jpg\n")
    dataset = open_dataset(root, "train")
    assert contents(dataset) == {"my can": [("Red Bull", 1, 1, 3, 3)]}
    assert dropped(dataset) == {"image of a brand without a box": 1, "image missing": 1}


def test_flickr32_for_classification_needs_no_box_files(files):
    root = flickr32(files)
    files.text("classes/masks/hp/a.jpg.bboxes.txt", "broken")
    assert [sample.label for sample in open_dataset(root, "train", boxes=False)] == [1]
    assert open_dataset(root / "classes/jpg", "train").classes == ("HP", "adidas", "no-logo")


def test_flickr47(files):
    root = flickr47(files)
    train = open_dataset(root, "train")
    assert contents(train) == {"a": [("adidas_text", 1, 2, 30, 40), ("HP", 5, 5, 9, 9)], "b": []}
    assert (train[0].difficult.tolist(), train.class_ids, train.dropped) == ([False, True], (0, 1, 7, 9), {})
    assert train.branches == (("HP",), ("adidas", "symbol"), ("adidas", "text"), ("red_bull",))
    assert pickle.loads(pickle.dumps(train.without_boxes_of([0, 2]))).branches == (("adidas", "symbol"), ("red_bull",))


@pytest.mark.parametrize(
    ("path", "split", "stems"),
    [
        ("", "val", "c"),
        ("className2ClassID.txt", "train", "ab"),
        ("test", "train", "c"),
        ("train/filelist-logosonly.txt", "val", "a"),
    ],
)
def test_flickr47_by_any_of_its_paths(files, path, split, stems):
    assert "".join(contents(open_dataset(flickr47(files) / path, split))) == stems


def test_a_brand_may_be_called_total_or_have_a_comma(files):
    flickr47(files)
    files.text("className2ClassID.txt", 'Total,7\n"Ben, Jerry",0,\n')
    assert open_dataset(files.root, "train").classes == ("Ben, Jerry", "Total")


def test_a_logo_image_without_its_box_file_is_no_negative(new_files):
    files = new_files()
    (flickr47(files) / "train/000000/a.gt_data.txt").unlink()
    files.text("train/filelist.txt", "000000/a.png\n000000/a.mask00.png\nno-logo\\b.png\n")
    dataset = open_dataset(files.root, "train")
    assert (contents(dataset), dropped(dataset)) == ({"b": []}, {"annotation file missing": 1, "file is a mask": 1})
    root = flickr32(new_files())
    (root / "classes/masks/adidas/b.jpg.bboxes.txt").unlink()
    dataset = open_dataset(root / "valset.txt", "val")
    assert (contents(dataset), dropped(dataset)) == ({"c": []}, {"annotation file missing": 1})


@pytest.mark.parametrize("make", [flickr27, flickr32, flickr47])
def test_a_set_is_found_in_the_folder_that_it_was_unpacked_into(files, make):
    outer, files.root = files.root, files.root / "set"
    make(files)
    assert open_dataset(outer, "train").format == f"FlickrLogos-{make.__name__[-2:]}"


@given(
    make=st.sampled_from([flickr27, flickr32, flickr47]),
    start=st.sampled_from(["", "\ufeff", "\n"]),
    separator=st.sampled_from([" ", "  ", "\t", ",", ", ", ";"]),
    ending=st.sampled_from(["\n", "\r\n", " \n\n"]),
)
def test_how_the_tables_were_saved_changes_nothing(new_files, make, start, separator, ending):
    root = make(files := new_files())
    expected = contents(open_dataset(root, "train"))
    for file in root.rglob("*.txt"):
        rows = [separator.join(row.replace(",", " ").split()) for row in file.read_text().splitlines()]
        files.text(file, start + ending.join(rows) + ending)
    assert contents(open_dataset(root, "train")) == expected


@pytest.mark.parametrize(
    ("make", "name", "text", "message"),
    [
        (flickr27, BOXES, "\na.jpg HP 1 2 3 4", "line 2: expected `file class subset x1 y1 x2 y2`"),
        (flickr27, BOXES, "a.jpg HP 7 1 2 3 4", "line 1: the subset must be 1 to 6"),
        (flickr27, BOXES, "a.jpg HP 1 1 2 3 x", "line 1: expected a number, not 'x'"),
        (flickr27, "test-images.txt", "c.jpg\nC.JPG", "line 2: 'C.JPG' is not an image of the annotation file"),
        (flickr32, "trainset.txt", "classes/jpg/HP/a.jpg", "line 1: expected `class file`"),
        (flickr32, "trainset.txt", "Logo report\nHP,a.jpg", "line 1: expected the name of an image file"),
        (flickr32, "classes/masks/hp/a.jpg.bboxes.txt", "x1 y1 x2 y2\n1 2 3 4", "line 1: expected a number"),
        (flickr47, "className2ClassID.txt", "HP\t0\nups\t0", "line 2: this name or id is on an earlier line"),
        (flickr47, "className2ClassID.txt", "HP\t0.5", "line 1: the id must be a whole number"),
        (flickr47, "className2ClassID.txt", "HP\t0\nups\t3\ndhl\t4\nTotal\t7", "line 4: 'Total' looks like a spread"),
        (flickr47, "className2ClassID.txt", "", "no class"),
        (flickr47, "train/000000/a.gt_data.txt", "1 2 3 4 5 -1 m 0 0", "line 1: class 5 is not in className2ClassID"),
        (flickr47, "train/000000/a.gt_data.txt", "1 2 3 4 0 -1 m 2 0", "line 1: difficult must be 0 or 1"),
    ],
)
def test_a_fault_names_its_file_line_and_cause(files, make, name, text, message):
    root = make(files)
    file = files.text(name, text)
    with pytest.raises(InputError, match=message) as raised:
        open_dataset(root, "train")
    assert str(file) in str(raised.value)


@pytest.mark.parametrize(
    ("make", "pattern", "message"),
    [
        (flickr27, IMAGES, "unpack"),
        (flickr32, "*set.txt", "trainset.txt"),
        (flickr47, "className2ClassID.txt", "className2ClassID.txt"),
        (flickr47, "train/filelist.txt", "no filelist.txt"),
    ],
)
def test_a_missing_part_is_named(files, make, pattern, message):
    for path in list(make(files).glob(pattern)):
        path.rename(path.with_name(f".{path.name}.gone"))
    with pytest.raises(InputError, match=message):
        open_dataset(files.root, "train")


def test_levels_in_names(files):
    files.yolo("0 .5 .5 .2 .2")
    files.text("data.yaml", "train: images/train\nnames: [a/b, a > c > d, bands > AC/DC, red_text, w/]\n")
    expected = ("a", "b"), ("a", "c", "d"), ("bands", "AC/DC"), ("red_text",), ("w/",)
    assert open_dataset(files.root, "train").branches == expected


def test_backgrounds(files):
    image = files.image("a.jpg")
    files.image("deep/er/b.PNG")
    files.text("notes.txt", "")
    files.text("cut.jpg", "")
    dataset = open_backgrounds(files.root)
    assert (dataset.has_boxes, dataset.classes, contents(dataset)) == (True, (), {"a": [], "b": []})
    assert dropped(dataset) == {"file not an image": 1, "image unreadable": 1}
    pixels, boxes = dataset[0].load()
    assert (pixels.shape, boxes.shape) == ((50, 100, 3), (0, 4))
    with pytest.raises(InputError, match="give a folder"):
        open_backgrounds(image)

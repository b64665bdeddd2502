"""Fences in KML, Shapefiles, GeoPackages and archives of them."""

import json
import random
import sqlite3
import zipfile
from contextlib import closing, suppress

import numpy as np
import pyogrio
import pytest
import shapely
from pyproj import CRS, Transformer

from job.errors import UserError
from steadfence.readers.fence_formats.entries import MAX_FILE_BYTES
from steadfence.readers.fences import read_fences
from tests.admission.test_trackers import EXAMPLES
from udfs.config.messages import decode_config, encode_config, fence_message

YARD = shapely.box(11.575, 48.137, 11.576, 48.138)
YARDS = ["yard.geojson", "yard.kml", "yard.kmz", "yard.gpkg", "yard-shapefile.zip", "wkt.csv"]
YARDS += ["traccar-geofences.json"]


def region(parsed):
    return shapely.from_wkb(parsed.fence.parts[-1].wkb)


def ids(found):
    return [parsed.fence.id for parsed in found.fences]


def write(path, shapes, crs="EPSG:4326", layer=None, **fields):
    pyogrio.raw.write(
        path,
        shapely.to_wkb(shapes),
        [np.array(values, object if isinstance(values[0], str) else None) for values in fields.values()],
        list(fields),
        layer=layer,
        crs=crs,
        geometry_type="Unknown",
    )
    return path


def projected(shape, crs):
    return shapely.transform(
        shape, Transformer.from_crs(4326, crs, always_xy=True).transform, interleaved=False
    )


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def ring(shape):
    text = " ".join(f"{x}, {y}" for x, y in shape.exterior.coords)
    return f"<LinearRing><coordinates>{text}</coordinates></LinearRing>"


def mark(name, inner):
    return f"<Placemark id='x1'><name>{name}</name>{inner}</Placemark>"


def kml(**folders):
    inner = "".join(f"<Folder><name>{name}</name>{marks}</Folder>" for name, marks in folders.items())
    return f"<kml><Document xsi:schemaLocation='undeclared'>{inner}</Document></kml>"


AREA = f"<Polygon><outerBoundaryIs>{ring(YARD)}</outerBoundaryIs></Polygon>"
PIN = "<Point><coordinates>11.5,48.1,0</coordinates></Point>"


@pytest.mark.parametrize("name", YARDS)
def test_each_example_holds_the_same_yard_and_can_be_pushed(name):
    found = read_fences(EXAMPLES / name)
    fence = found.fences[0].fence
    assert (fence.metadata["name"], fence.overrides, found.refused) == ("yard", {"dwell_s": 300}, [])
    assert region(found.fences[0]).hausdorff_distance(YARD) < 1e-7
    [pushed] = decode_config(encode_config(fence_message(fence.id, found.features[0])), 0, "")
    assert pushed.version == fence.version


def test_every_folder_of_a_kml_is_read_and_what_is_no_fence_is_named(tmp_path):
    hole = YARD.buffer(-0.0002)
    holed = AREA.replace("</Polygon>", f"<innerBoundaryIs>{ring(hole)}</innerBoundaryIs></Polygon>")
    size = "<ExtendedData><SchemaData><SimpleData name='radius_m'>40</SimpleData></SchemaData></ExtendedData>"
    (tmp_path / "other.kml").write_text(kml(Other=mark("linked", AREA)))
    (tmp_path / "map.KML").write_text(
        kml(
            North=mark("007", f"<MultiGeometry>{PIN}{holed}</MultiGeometry>") + mark("Polygon 1", AREA),
            South=mark("Polygon 1", AREA) + f"<Folder>{mark('gate', size + PIN)}</Folder>",
            Notes=mark("007", PIN)
            + mark("commas", AREA.replace(".", ","))
            + "<NetworkLink><name>more</name><Link><href>other.kml</href></Link></NetworkLink>",
        )
    )
    found = read_fences(tmp_path / "map.KML")
    assert ids(found) == ["007", "North/Polygon 1", "South/Polygon 1", "gate"]
    assert region(found.fences[0]).area == pytest.approx(YARD.area - hole.area)
    for refusal, said in zip(found.refused, ["radius_m", "decimal points", "never followed"], strict=True):
        assert said in refusal.detail and "layer 'Notes'" in refusal.detail


@pytest.mark.parametrize("ending", ["shp", "gpkg", "geojson"])
@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:31468", "EPSG:3035", "EPSG:4314"])
def test_any_projection_comes_out_in_wgs84(tmp_path, ending, crs):
    found = read_fences(write(tmp_path / f"a.{ending}", [projected(YARD, crs)], crs, id=["007"]))
    assert ids(found) == ["007"]
    assert region(found.fences[0]).hausdorff_distance(YARD) < 1e-5


def test_a_long_edge_stays_straight_in_its_own_projection_and_a_bowtie_keeps_both_lobes(tmp_path):
    square = shapely.box(400_000, 5_300_000, 600_000, 5_500_000)
    bowtie = shapely.Polygon(np.array(square.exterior.coords)[[0, 2, 1, 3]])
    found = read_fences(write(tmp_path / "a.gpkg", [square, bowtie], "EPSG:32632"))
    middle = Transformer.from_crs(32632, 4326, always_xy=True).transform(500_500, 5_500_000)
    assert region(found.fences[0]).boundary.distance(shapely.Point(middle)) < 1e-6
    assert region(found.fences[1]).area == pytest.approx(region(found.fences[0]).area / 2, rel=0.01)


@pytest.mark.filterwarnings("ignore:Normalized/laundered")
def test_a_shapefile_keeps_the_settings_whose_names_it_cuts(tmp_path):
    path = write(
        tmp_path / "a.shp", [YARD], name=["Dépôt"], pass_through=["false"], effective_at=["2030-01-01"]
    )
    [(fence, _, _)] = read_fences(path).fences
    assert (fence.id, fence.overrides, fence.starts_at) == ("Dépôt", {"pass_through": False}, 1893456000000)


def test_a_shapefile_that_lacks_a_part_says_which(tmp_path):
    path = write(tmp_path / "a.shp", [projected(YARD, 3857)], "EPSG:3857", name=["yard"])
    for ending, said in (".prj", "projected coordinates"), (".dbf", "no .dbf beside it"):
        path.with_suffix(ending).unlink()
        with pytest.raises(UserError, match=said):
            read_fences(path)


def test_every_layer_of_a_geopackage_or_an_archive_is_read(tmp_path):
    path = write(tmp_path / "a.gpkg", [YARD, None], layer="north", id=[1, 2])
    write(path, [YARD, YARD], layer="south", id=[1, 3])
    found = read_fences(path)
    assert ids(found) == ["north/1", "south/1", "3"]
    assert "fence '2', layer 'north'" in found.refused[0].detail

    write(tmp_path / "b.shp", [YARD], name=["yard"])
    members = {f"../GIS/{file.name.upper()}": file.read_bytes() for file in tmp_path.glob("b.*")}
    members |= {"__MACOSX/._b.shp": "junk", "files/more.kml": kml(West=mark("west", AREA))}
    members |= {"doc.kml": kml(All="<NetworkLink><Link><href>files/more.kml</href></Link></NetworkLink>")}
    found = read_fences(zipped(tmp_path / "all.zip", members))
    assert (ids(found), found.refused) == (["yard", "west"], [])


@pytest.mark.parametrize("name", ["a.kml", "a.shp", "a.gpkg", "a.geojson", "a.csv", "a.vrt"])
@pytest.mark.parametrize("in_zip", [False, True])
def test_a_file_that_points_at_another_is_not_followed(tmp_path, name, in_zip):
    other = write(tmp_path / "other.geojson", [YARD])
    layer = f"<OGRVRTLayer name='other'><SrcDataSource>{other}</SrcDataSource></OGRVRTLayer>"
    members = dict.fromkeys([name, "a.shx", "a.dbf"], f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>")
    for member, text in members.items():
        (tmp_path / member).write_text(text)
    assert pyogrio.read_info(tmp_path / name)["features"] == 1, "GDAL, left alone, follows it"
    with pytest.raises(UserError):
        read_fences(zipped(tmp_path / "a.zip", members) if in_zip else tmp_path / name)


def test_a_geopackages_views_are_not_run(tmp_path):
    path = write(tmp_path / "a.gpkg", [YARD], layer="kept", name=["yard"])
    write(path, [YARD], layer="shown", name=["through a view"])
    with closing(sqlite3.connect(path)) as database:
        database.executescript("DROP TABLE shown; CREATE VIEW shown AS SELECT * FROM kept")
    found = read_fences(path)
    assert ids(found) == ["yard"]
    assert "'shown' is a view" in found.refused[0].detail


def test_a_coordinate_system_may_not_name_a_file(tmp_path):
    path = write(tmp_path / "a.shp", [YARD], name=["yard"])
    path.with_suffix(".prj").write_text(
        CRS(f"+proj=longlat +nadgrids={tmp_path}/grid.gsb").to_wkt("WKT1_GDAL")
    )
    with pytest.raises(UserError, match="names another file"):
        read_fences(path)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.kml", '<!DOCTYPE k [<!ENTITY e SYSTEM "other.kml">]><kml>&e;</kml>', "entity"),
        ("a.kml", "<Folder>" * 100_000, "more than 64 deep"),
        ("a.kml", "<kml>\n<Folder></kml>", "not valid KML.*line 2"),
        ("a.geojson", json.dumps([json.loads("[" * 64 + "]" * 64)]), "more than 64 deep"),
        ("a.kmz", "<kml/>", "cannot be unzipped"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_past_a_limit_or_broken_is_refused(tmp_path, name, text, said):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=said):
        read_fences(tmp_path / name)


def test_an_archive_is_refused_by_its_unzipped_size(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.kmz", "w") as archive:
        archive.writestr("doc.kml", "<kml/>")
        archive.infolist()[0].file_size = MAX_FILE_BYTES + 1
    with pytest.raises(UserError, match="unzipped, is over 256 MB"):
        read_fences(tmp_path / "a.kmz")


@pytest.mark.parametrize("name", [*YARDS, "yard.shp", "yard.dbf", "yard.shx", "yard.prj"])
@pytest.mark.parametrize("seed", range(9))
def test_a_damaged_file_gives_fences_or_a_message(tmp_path, name, seed):
    with zipfile.ZipFile(EXAMPLES / "yard-shapefile.zip") as archive:
        archive.extractall(tmp_path)
    whole = ((EXAMPLES if name in YARDS else tmp_path) / name).read_bytes()
    chance = random.Random(seed)
    for _ in range(3):
        damaged = bytearray(whole)
        for _ in range(1 + len(whole) // 1000):
            damaged[chance.randrange(len(whole))] = chance.choice(b'\0\x01\xff\x7f-9e,"( ')
        (tmp_path / name).write_bytes(damaged)
        with suppress(UserError):
            assert read_fences(tmp_path / (name if name in YARDS else "yard.shp")).fences


@pytest.mark.parametrize("system", [0, -1])
def test_a_geopackage_with_no_coordinate_system_is_taken_as_wgs84(tmp_path, system):
    path = write(tmp_path / "a.gpkg", [YARD])
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"UPDATE gpkg_geometry_columns SET srs_id = {system}")
    assert region(read_fences(path).fences[0]).equals(YARD)


def test_an_unknown_datum_is_not_taken_for_wgs84(tmp_path):
    with pytest.raises(UserError, match="cannot be converted"):
        read_fences(write(tmp_path / "a.gpkg", [YARD], "+proj=longlat +ellps=bessel"))


def test_a_coordinate_system_that_is_not_utf8_is_named(tmp_path):
    path = write(tmp_path / "a.shp", [YARD], "+proj=tmerc +lon_0=11.1 +datum=WGS84", name=["yard"])
    prj = path.with_suffix(".prj")
    prj.write_bytes(prj.read_bytes().replace(b"unknown", b"Gau\xdf"))
    with pytest.raises(UserError, match="not UTF-8"):
        read_fences(path)

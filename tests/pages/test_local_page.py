import http.client
import json
import sys
from pathlib import Path

import pytest

from drawn_site import write_survey
from outside import chromium, free_port, until, url_of
from rig import link


@pytest.fixture
def labelling(rig):
    folder = write_survey(rig.folder / "survey", count=6, cameras=["front"], boxed=0)
    return rig.start(
        Path(sys.executable).with_name("beamvis-convert"), "label", folder, "--count", "2", "--no-browser"
    )


@pytest.fixture
def live(rig):
    return rig.serve(f"view = '127.0.0.1:{free_port()}'\n" + link())


@pytest.mark.parametrize(
    ("server", "picture"),
    [("live", "/picture?source=lab/side"), ("labelling", "/picture?capture=c000&camera=front")],
)
def test_another_site_can_neither_read_nor_write(request, server, picture):
    url = url_of(request.getfixturevalue(server))
    if server == "labelling":
        listing = http.client.HTTPConnection(url.split("/")[2])
        listing.request("GET", "/frames")
        picture += f"&token={json.load(listing.getresponse())['token']}"

    def status(method="GET", **headers):
        connection = http.client.HTTPConnection(url.split("/")[2])
        connection.request(method, picture, '{"boxes": {}}' if method == "PUT" else None, headers)
        return connection.getresponse().status

    until(lambda: status() == status("HEAD") == 200)
    for foreign in (
        {"Host": "rebound.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert status(**foreign) == status("PUT", **foreign) == 403
    with chromium() as page:
        page.set_content(f"<img src='{url}{picture[1:]}'>")
        assert page.evaluate("document.images[0].naturalWidth") == 0

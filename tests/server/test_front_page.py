"""The HTTP port's page, in a real browser at a phone's width."""

import base64

import numpy as np
import pytest
from PIL import Image

from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.server import private_server
from tests.client.footage import browser_page
from tests.helpers import STOP, drawn, encoded
from tests.serving import JPEG, free_port, needs, stub_at

MARKUP = "<img src=x onerror=alert(1)>" + "long" * 8
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt(0))], name));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


@needs("chromium")
def test_a_dropped_photo_gets_its_boxes_and_cameras_are_listed(detector):
    port, scene, exif = free_port(), drawn(STOP), Image.Exif()
    exif[0x0112] = 6  # stored on its side, as by a phone
    photo = base64.b64encode(encoded(np.rot90(scene.pixels), exif=exif)).decode()
    requests = [
        pb.WatchCameraRequest(settings=pb.CameraSettings(camera=MARKUP)),
        pb.WatchCameraRequest(frame=pb.Frame(picture=JPEG)),
    ]
    with (
        private_server(detector, http_port=port, tokens=("s3cret",)) as address,
        stub_at(address) as stub,
        browser_page() as page,
    ):
        page.set_viewport_size({"width": 360, "height": 740})
        page.goto(f"http://127.0.0.1:{port}/")
        list(stub.WatchCamera(iter(requests), metadata=[("authorization", "Bearer s3cret")]))
        page.evaluate(DROP, [MARKUP, photo])
        assert page.inner_text("#status") == "Enter the token first."
        page.fill("#token", "s3cret")
        page.press("#token", "Enter")

        assert "stop" in page.inner_text("#signs figure")
        assert page.inner_text("#status") == f"1 sign in {MARKUP}."
        view, box = (page.locator(part).bounding_box() for part in ("#view canvas", ".box"))
        left, top = box["x"] - view["x"], box["y"] - view["y"]
        corners = np.array([left, top, left + box["width"], top + box["height"]])
        (stop,) = (sign for sign in scene.signs if sign.label == "stop")
        scale = view["width"] / scene.pixels.shape[1]
        assert corners == pytest.approx(np.array(stop.box) * scale, abs=2)

        assert page.inner_text("#cameras td") == MARKUP
        assert page.inner_text("#cameras td + td") == "ok"
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        ppm = {"name": "a.ppm", "mimeType": "", "buffer": encoded(scene.pixels[::2, ::2], "PPM")}
        page.set_input_files("#file", ppm)
        page.wait_for_selector("#status:has-text('cannot show the picture')")
        assert page.locator(".box").count() == 1

import http.client
import io
import json
import re
import signal
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from sklearn.datasets import load_digits, load_wine

import hpo
from hpo.cli.app import execute
from hpo.cli.pad.server import MAX_UPLOAD, PadServer

# Strokes through points in the unit square.
STROKES = {
    "0": [[(0.5 + 0.2 * np.sin(t), 0.5 - 0.32 * np.cos(t)) for t in np.linspace(0, 6.4, 16)]],
    "2": [[(0.3, 0.3), (0.4, 0.18), (0.57, 0.2), (0.62, 0.38), (0.32, 0.8), (0.74, 0.8)]],
    "7": [[(0.28, 0.2), (0.7, 0.2), (0.42, 0.84)], [(0.36, 0.52), (0.74, 0.52)]],
}


@pytest.fixture(scope="module")
def model():
    digits, space = load_digits(), {"C": 100.0, "sigma": 1.0}
    return hpo.tune(digits.images, digits.target, features="hog", space=space, cv=3).model


@contextmanager
def serving(model):
    with PadServer(model) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def server(model):
    with serving(model) as running:
        yield running


@pytest.fixture
def page(browser, server):
    phone = {"viewport": {"width": 360, "height": 640}, "has_touch": True}
    with browser.new_context(**phone) as context:
        page, errors, urls = context.new_page(), [], []
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(server.url)
        yield page
    assert not errors
    assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in urls)


def photo(digit):
    """Blue ink, off-centre on grey paper, as a JPEG."""
    picture, file = Image.new("RGB", (800, 600), "#ddd"), io.BytesIO()
    for stroke in STROKES[digit]:
        points = [(450 + 250 * x, 60 + 250 * y) for x, y in stroke]
        ImageDraw.Draw(picture).line(points, "navy", 12, "curve")
    picture.save(file, "JPEG")
    return file.getvalue()


def on_pad(page, digit):
    box = page.locator("#pad").bounding_box()
    for stroke in STROKES[digit]:
        yield [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in stroke]


def draw_with_mouse(page, digit):
    for first, *others in on_pad(page, digit):
        page.mouse.move(*first)
        page.mouse.down()
        for point in others:
            page.mouse.move(*point)
        with page.expect_response("**/guess"):
            page.mouse.up()


def draw_with_finger(page, digit):
    session = page.context.new_cdp_session(page)

    def touch(kind, *points):
        touches = [{"x": x, "y": y} for x, y in points]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})

    for first, *others in on_pad(page, digit):
        touch("touchStart", first)
        for point in others:
            touch("touchMove", point)
        with page.expect_response("**/guess"):
            touch("touchEnd")


def load(page, content):
    with page.expect_file_chooser() as chooser:
        page.click("#load")
    chooser.value.set_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": content})


def wait_for_guess(page, label):
    page.locator("li:first-child").get_by_text(label, exact=True).wait_for()


def request(port, method, path, body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=15)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


@pytest.mark.parametrize("draw", [draw_with_mouse, draw_with_finger])
def test_strokes_are_read_and_cleared(page, draw):
    for digit in STROKES:
        draw(page, digit)
        wait_for_guess(page, digit)
        shares = [float(text[:-1]) for text in page.locator(".share").all_inner_texts()]
        assert len(shares) == 3 and shares == sorted(shares, reverse=True)
        assert 50 < sum(shares) < 100.2
        assert (
            page.locator("#prepared").evaluate("i => i.decode().then(() => i.naturalWidth)") == 28
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.click("#clear")
        assert page.locator("#answer").is_hidden()


def test_a_picture_is_read_and_a_stroke_replaces_it(page):
    load(page, photo("2"))
    wait_for_guess(page, "2")
    draw_with_mouse(page, "0")
    wait_for_guess(page, "0")


def test_an_answer_that_comes_after_clear_is_dropped(page, server):
    with page.expect_response("**/guess") as response, server.one_at_a_time:
        load(page, photo("2"))
        page.click("#clear")
    response.value.body()
    page.evaluate("new Promise(done => setTimeout(done, 100))")
    assert page.locator("#answer").is_hidden()


def test_a_bad_picture_gets_a_message(page, tmp_path):
    blank = io.BytesIO()
    Image.new("L", (50, 50), 255).save(blank, "PNG")
    for content, message in ((b"words", "not a picture"), (blank.getvalue(), "No ink")):
        load(page, content)
        page.get_by_text(message).wait_for()
    (tmp_path / "large.png").write_bytes(bytes(MAX_UPLOAD + 1))
    page.set_input_files("#file", tmp_path / "large.png")
    page.get_by_text("larger than 20 MB").wait_for()
    assert page.locator("#answer").is_hidden()


def test_labels_stay_text(page, model):
    labels = np.array([f"<b>{digit}</b> &amp; 字" for digit in range(10)])
    with serving(replace(model, classes=labels)) as other:
        page.goto(other.url)
        load(page, photo("7"))
        wait_for_guess(page, labels[7])
        assert page.locator("b").count() == 0


def test_guesses_are_the_models_with_its_prediction_first(model):
    weights = np.where(np.arange(10) == 7, 1e9, 1.0)
    weighted = replace(model, calibration=replace(model.calibration, class_weights=weights))
    with serving(weighted) as server:
        guesses = json.loads(request(server.server_port, "POST", "/guess", photo("7"))[1])[
            "guesses"
        ]
    expected = weighted.predict_proba([Image.open(io.BytesIO(photo("7")))])[0]
    assert guesses[0]["label"] == "7" and expected.argmax() != 7
    for guess in guesses:
        assert guess["probability"] == pytest.approx(expected[int(guess["label"])], rel=0.05)


def test_only_the_page_is_served_and_only_to_itself(server):
    port = server.server_port
    assert server.server_address[0] == "127.0.0.1"
    assert request(port, "GET", "/", Host=f"localhost:{port}")[0] == 200
    for path in ("/page.html", "/server.py", "/../pyproject.toml", "/guess"):
        assert request(port, "GET", path)[0] == 404
    assert request(port, "GET", "/", Host=f"other.invalid:{port}")[0] == 403
    assert request(port, "POST", "/guess", Host="other.invalid")[0] == 403
    assert request(port, "POST", "/guess", Origin="http://other.invalid")[0] == 403
    for length, status in ((MAX_UPLOAD + 1, 413), (-1, 411), (0, 422)):
        assert request(port, "POST", "/guess", **{"Content-Length": str(length)})[0] == status


def test_refusals_give_the_remedy(model, server, tmp_path, capsys):
    model.save(tmp_path / "images.hpo")
    hpo.tune(*load_wine(return_X_y=True), model="lda", budget=2).model.save(tmp_path / "table.hpo")
    for name, remedy in (("table.hpo", "--features hog"), ("images.hpo", "another --port")):
        options = ["--no-browser", "--port", str(server.server_port)]
        assert execute(["draw", str(tmp_path / name), *options]) == 1
        assert remedy in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize("options", [[], ["--no-browser"]])
def test_the_browser_opens_unless_declined(model, tmp_path, monkeypatch, options):
    opened = threading.Event()
    monkeypatch.setattr("webbrowser.open", lambda url: opened.set())
    monkeypatch.setattr(PadServer, "serve_forever", lambda self: opened.wait(0.1 if options else 9))
    model.save(tmp_path / "model.hpo")
    assert execute(["draw", str(tmp_path), *options]) == 0
    assert opened.is_set() == (not options)


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C is not a signal there")
def test_the_command_serves_until_ctrl_c(model, tmp_path):
    model.save(tmp_path / "model.hpo")
    # A shell's background job, such as a test run, inherits an ignored Ctrl-C.
    code = (
        "import signal as s, hpo.cli.app as a; s.signal(s.SIGINT, s.default_int_handler); a.main()"
    )
    command = [sys.executable, "-c", code, "draw", tmp_path, "--no-browser"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            port = int(re.search(r"127.0.0.1:(\d+)", process.stdout.readline())[1])
            answer = json.loads(request(port, "POST", "/guess", photo("0"))[1])
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=15) == ("", "")
        finally:
            process.kill()
    assert answer["guesses"][0]["label"] == "0" and process.returncode == 0

"""The pages, run in headless Chromium, and the pictures."""

import html
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib.image import imread

from muemo_cli import classify_film
from muemo_cli.film.emotions import EMOTIONS

NAME = "<img src=x onerror=alert(1)><!--<script> $x^$ & 音楽"


def in_browser(page, script):
    """What an async script returns when run beside the page, whose document it knows as `page`."""
    browser = shutil.which("chromium") or pytest.skip("chromium is not installed")
    driver = page.with_name("driver.html")
    # Chromium prints the document once it has loaded, so missing images keep it loading until the script is done.
    driver.write_text(f"""<body><iframe src="{page.name}" width=1200 height=900></iframe><pre></pre><script>
      let busy = true;
      const hold = () =>
        busy && document.body.append(Object.assign(new Image(), {{src: Math.random(), onerror: hold}}));
      hold();
      document.querySelector("iframe").onload = async ({{target: {{contentDocument: page}}}}) => {{
        const texts = (selector) => [...page.querySelectorAll(selector)].map((element) => element.textContent);
        const result = await (async () => {{ {script} }})().catch(String);
        document.querySelector("pre").textContent = JSON.stringify(result);
        busy = false;
      }};</script>""")
    options = "--headless --no-sandbox --disable-gpu --allow-file-access-from-files --disable-background-networking"
    line = [browser, *options.split(), f"--user-data-dir={page.parent / 'profile'}", "--dump-dom", driver.as_uri()]
    printed = subprocess.run(line, capture_output=True, text=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", printed, re.DOTALL)[1]))


def test_the_page_follows_its_player(tmp_path, reel):
    path = shutil.copy(reel, tmp_path / f"{NAME}.mov")
    rows = classify_film(path, timeline=True, start=4, report=tmp_path / "a.html").to_pylist()
    assert not re.search("https?:", (tmp_path / "a.html").read_text())
    seen = in_browser(
        tmp_path / "a.html",
        """const player = page.querySelector("audio");
        const event = (name) => new Promise((done) => player.addEventListener(name, done));
        if (!player.readyState) await event("loadedmetadata");
        const at = async (time) => {
          player.currentTime = time;
          await event("seeked");
          const head = parseFloat(page.querySelector("#playhead").style.left);
          return {now: texts("#now")[0], head, here: page.querySelector("#here").getAttribute("visibility")};
        };
        return {
          title: texts("h1")[0], images: [...page.images].map((image) => image.naturalWidth), seconds: player.duration,
          band: texts("#band div"), silent: await at(15), gentle: await at(25.5),
        };""",
    )
    assert seen["title"] == NAME
    assert len(seen["images"]) == 1 and seen["images"][0] > 1000
    assert seen["seconds"] == pytest.approx(34, abs=0.1)
    first, last = (f"{row['emotion_1']} ({row['colour_1']})" for row in (rows[0], rows[2]))
    assert seen["band"] == [first, "silence", last]
    assert (seen["silent"]["now"], seen["silent"]["here"]) == ("silence", "hidden")
    assert seen["gentle"]["now"].startswith(f"{last} {rows[2]['share_' + rows[2]['emotion_1']]:.0%}")
    assert (seen["gentle"]["now"].count("%"), seen["gentle"]["here"]) == (3, "visible")
    assert seen["gentle"]["head"] == pytest.approx(75, abs=0.5)


def test_the_overview_sorts(tmp_path, library):
    folder = shutil.copytree(library, tmp_path / "library")
    (folder / f"{NAME}.wav").touch()
    classify_film(folder, jobs=1, report=tmp_path / "a.html", plot=tmp_path / "a.svg")
    seen = in_browser(
        tmp_path / "a.html",
        """const heading = [...page.querySelectorAll("th button")].find((one) => one.textContent == "energy");
        const click = () => (heading.click(), texts("td.name"));
        return [click(), click(), texts("td .quiet"), page.images.length];""",
    )
    assert seen == [["lively", "gentle", NAME], ["gentle", "lively", NAME], ["the file is empty"], 0]
    assert "<img" not in (tmp_path / "a.svg").read_text()


def test_a_picture_leaves_the_table_as_it_was(shell, tmp_path, library):
    shutil.copy(library / "lively.wav", tmp_path / f"{NAME}.wav")
    done = shell("muemo classify-film ./*.wav --plot a.png --quiet")
    assert (done.stderr, len(done.stdout.splitlines())) == ("", 2)
    colour = EMOTIONS[classify_film(library / "lively.wav")["emotion_1"][0].as_py()].rgb
    pixels = (imread(tmp_path / "a.png")[..., :3] * 255).round()
    assert np.all(pixels == list(bytes.fromhex(colour[1:])), axis=2).mean() > 0.03


def test_the_plain_command_loads_nothing_for_the_rest(shell, library):
    imported = shell(f"PYTHONPROFILEIMPORTTIME=1 muemo classify-film {library}/gentle.wav").stderr
    assert not re.search(r"\b(scipy|matplotlib|pyarrow\.compute|film\.timeline|film\.timecode)\b", imported)

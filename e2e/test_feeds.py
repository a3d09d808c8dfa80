"""The feeds, as feedparser and newsboat read them."""

import sqlite3
import subprocess
from contextlib import closing
from urllib.parse import urlsplit
from xml.etree import ElementTree

import feedparser
from harness import PATIENCE_SECONDS, free_port
from list_mail import notification


def test_feedparser_reads_every_kind_of_feed(demo):
    flakes = (each["latest"] for each in demo.json("/api/v1/flakes")["flakes"])
    flake = next(each for each in flakes if each["kind"] == "test")
    history = demo.json("/api/v1" + urlsplit(flake["history_url"]).path)
    pull = next(each["pr"] for each in history["sightings"] if each["pr"])
    outlines = ElementTree.fromstring(demo.text("/feeds.opml")).iter("outline")
    builders = {each.attrib["text"]: each.attrib["xmlUrl"] for each in outlines}
    assert len(builders) == demo.json("/api/v1/builders")["total"]

    for url in [
        f"{demo.url}/feed.xml",
        f"{demo.url}/feed.xml?verdict=real",
        f"{demo.url}/feed.xml?tag={demo.json('/api/v1/builders')['tags'][0]}",
        builders[flake["builder"]["text"]],
        pull["url"] + "/feed.xml",
        history["failure"]["test"]["url"].replace("/test?", "/test/feed.xml?"),
    ]:
        feed = feedparser.parse(demo.text(url.removeprefix(demo.url)))
        assert (feed.version, feed.bozo) == ("rss20", False), url
        assert "made up" in feed.feed.description
        assert feed.entries, url
        assert len({entry.id for entry in feed.entries}) == len(feed.entries)
        for entry in feed.entries:
            assert entry.title and entry.summary and entry.published_parsed
            assert demo.get(entry.link.removeprefix(demo.url))[0] == 200


def test_newsboat_shows_no_item_twice_across_a_restart_and_a_reparse(botwatch, folder):
    address = f"127.0.0.1:{free_port()}"
    feeds = ["/feed.xml", "/builders/linux/feed.xml", "/pr/1/feed.xml"]
    urls = folder / "urls"
    urls.write_text("".join(f"http://{address}{feed}\n" for feed in feeds))
    cache = folder / "cache.db"

    def read_news():
        """Starts a server, lets newsboat fetch from it, and gives all that newsboat holds."""
        server = botwatch.start("serve", "--listen", address)
        server.wait_until("botwatch listens", lambda: "Serving on" in server.log())
        subprocess.run(
            ["newsboat", "-u", urls, "-c", cache, "-x", "reload"],
            env={"HOME": str(folder), "PATH": botwatch.env["PATH"], "LANG": "C.UTF-8"},
            check=True,
            timeout=PATIENCE_SECONDS,
        )
        server.stop()
        with closing(sqlite3.connect(cache)) as items:
            # Otherwise the server would answer 304, and no id would be compared.
            with items:
                items.execute("UPDATE rss_feed SET etag = '', lastmodified = 0")
            return sorted(items.execute("SELECT guid, title FROM rss_item"))

    def announce(number):
        botwatch.run("import", botwatch.write(f"{number}.eml", notification(number)))

    announce(1)
    announce(5)
    first = read_news()
    for number in (1, 5):
        assert any(f"case{number}.test" in title for _, title in first)

    assert read_news() == first
    botwatch.run("reparse")
    assert read_news() == first

    announce(9)
    new = set(read_news()) - set(first)
    assert new and all("case9.test" in title for _, title in new)

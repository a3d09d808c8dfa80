"""A pipermail archive that grows, behind nginx."""

import datetime
import gzip
import signal

import pytest
from harness import Process, eventually, free_port
from list_mail import archived

CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    types {{ text/html html; text/plain txt; application/gzip gz; }}
    log_format sizes '$uri $status $body_bytes_sent';
    access_log access.log sizes;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    gzip on;
    gzip_types text/plain;
    server {{ listen 127.0.0.1:{port}; root www; }}
}}
"""


class Archive:
    def __init__(self, folder, port):
        self.folder = folder
        self.files = folder / "www/dev"
        self.files.mkdir(parents=True)
        self.url = f"http://127.0.0.1:{port}/dev/"

    def volume(self, weeks_ago):
        today = datetime.datetime.now(datetime.UTC).date()
        monday = today - datetime.timedelta(days=today.weekday() + 7 * weeks_ago)
        return self.files / f"Week-of-Mon-{monday:%Y%m%d}.txt"

    def append(self, weeks_ago, text):
        with self.volume(weeks_ago).open("a") as file:
            file.write(text)
        names = {path.name.removesuffix(".gz") for path in self.files.glob("Week*")}
        links = (f'<A href="{name}.gz">Text</a>' for name in sorted(names))
        (self.files / "index.html").write_text("\n".join(links))

    def requests(self):
        lines = (self.folder / "access.log").read_text().splitlines()
        return [(path, int(s), int(size)) for path, s, size in map(str.split, lines)]


@pytest.fixture
def archive(folder, cleanup):
    port = free_port()
    (folder / "nginx.conf").write_text(CONFIG.format(port=port))
    command = ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    nginx = Process(command, folder / "nginx.log")
    cleanup.callback(nginx.stop)
    nginx.wait_for_port(port)
    return Archive(folder, port)


def mails(first, last):
    return "".join(archived(number) for number in range(first, last + 1))


def test_a_growing_archive_is_followed_with_nothing_missed_or_doubled(
    botwatch, archive
):
    config = botwatch.write(
        "botwatch.toml",
        f'interval_seconds = 1\nrequests_per_second = 50\n[[archive]]\nurl = "{archive.url}"',
    )

    def reaches(count):
        eventually(f"{count} builds", lambda: botwatch.status()["builds"] == count)
        assert botwatch.status()["messages"] == count

    archive.append(1, mails(1, 200))
    dashboard = botwatch.serve("--config", config)
    reaches(200)

    # A new week begins, and its last message is only half written.
    last = archived(401)
    cut = last.index("```")
    archive.append(0, mails(201, 400) + last[:cut])
    reaches(400)

    dashboard.process.stop(signal.SIGKILL)
    archive.append(0, last[cut:])
    archive.append(1, archived(402))
    before = len(archive.requests())
    dashboard = botwatch.serve("--config", config)
    reaches(402)
    assert "case401.test" in dashboard.text("/api/v1/pr/401")

    eventually("an idle poll", lambda: archive.requests()[-1][1] == 304)
    sent = sum(size for _, _, size in archive.requests()[before:])
    assert sent < len(mails(1, 10)), "only the new bytes are fetched"


def test_gzipped_and_rebuilt_volumes_are_read(botwatch, archive):
    old = archive.volume(2).with_suffix(".txt.gz")
    old.write_bytes(gzip.compress(mails(1, 5).encode()))
    archive.append(9, mails(90, 99))
    archive.append(8, "")
    archive.append(0, mails(6, 10))
    poll = ["poll", "--archive", archive.url, "--requests-per-second", "100"]
    botwatch.run(*poll)
    assert botwatch.status()["messages"] == 10, "week 9 is older than --since"

    # The list's owner removes two messages, and so every offset moves.
    archive.volume(0).write_text(mails(8, 14))
    botwatch.run(*poll)
    assert botwatch.status()["messages"] == 14

    archive.volume(0).write_text(archived(15))
    botwatch.run(*poll, "--since", "2020-01-01")
    assert botwatch.status()["messages"] == 25

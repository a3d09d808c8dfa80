"""An IMAP folder on Dovecot, over TLS."""

import grp
import imaplib
import os
import pwd
import ssl
import subprocess

import pytest
from harness import Process, free_port
from list_mail import notification

PASSWORD = 'correct "horse" 7'
FOLDER = "Bâtisse & co"
FOLDER_IN_IMAP = '"B&AOI-tisse &- co"'

CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = /dev/stderr
protocols = imap
listen = 127.0.0.1
ssl = required
ssl_cert = <{folder}/cert.pem
ssl_key = <{folder}/key.pem
auth_failure_delay = 0
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:{folder}/mail/%u
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = static
  args = uid={user} gid={group}
}}
service anvil {{
  chroot =
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


class Dovecot:
    def __init__(self, folder, port):
        self.port = port
        self.certificate = folder / "cert.pem"

    def client(self):
        context = ssl.create_default_context(cafile=self.certificate)
        client = imaplib.IMAP4_SSL("127.0.0.1", self.port, ssl_context=context)
        client.login("watcher", PASSWORD)
        return client

    def deliver(self, numbers, date=None):
        with self.client() as client:
            client.create(FOLDER_IN_IMAP)
            for number in numbers:
                client.append(FOLDER_IN_IMAP, "", date, notification(number).encode())

    def config(self, trusted=True):
        return f"""
            [[imap]]
            host = "127.0.0.1"
            port = {self.port}
            username = "watcher"
            password = {{ env = "IMAP_PASSWORD" }}
            folder = "{FOLDER}"
            {f'ca_file = "{self.certificate}"' if trusted else ""}
        """


@pytest.fixture
def dovecot(folder, cleanup):
    user = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
    group = grp.getgrgid(user.pw_gid).gr_name
    port = free_port()
    certify = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -keyout key.pem -out cert.pem"
        " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        " -addext basicConstraints=critical,CA:FALSE"
    )
    subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)
    (folder / "users").write_text(f"watcher:{{PLAIN}}{PASSWORD}\n")
    (folder / "mail").mkdir()
    os.chown(folder / "mail", user.pw_uid, user.pw_gid)
    config = CONFIG.format(folder=folder, port=port, user=user.pw_name, group=group)
    (folder / "dovecot.conf").write_text(config)
    command = ["dovecot", "-F", "-c", folder / "dovecot.conf"]
    process = Process(command, folder / "dovecot.log")
    cleanup.callback(process.stop)
    process.wait_for_port(port)
    return Dovecot(folder, port)


def test_a_folder_is_read_untouched_and_survives_renumbering(botwatch, dovecot):
    botwatch.env["IMAP_PASSWORD"] = PASSWORD
    config = botwatch.write("botwatch.toml", dovecot.config())

    def builds_after_poll(*args):
        botwatch.run("poll", "--config", config, *args)
        status = botwatch.status()
        assert status["messages"] == status["builds"]
        return status["builds"]

    dovecot.deliver([900], date='"01-Jan-2021 00:00:00 +0000"')
    dovecot.deliver(range(1, 251))
    assert builds_after_poll() == 250
    dovecot.deliver([251])
    assert builds_after_poll() == 251
    assert builds_after_poll("--since", "2020-01-01") == 252

    with dovecot.client() as client:
        counts = client.status(FOLDER_IN_IMAP, "(RECENT UNSEEN)")[1][0]
        assert b"RECENT 252 UNSEEN 252" in counts
        # A folder that is made again has another UIDVALIDITY, and UIDs from 1.
        client.delete(FOLDER_IN_IMAP)
    dovecot.deliver([251, 252, 253])
    assert builds_after_poll() == 254


def test_an_unknown_certificate_is_refused(botwatch, dovecot):
    botwatch.env["IMAP_PASSWORD"] = PASSWORD
    config = botwatch.write("botwatch.toml", dovecot.config(trusted=False))
    done = botwatch.attempt("poll", "--config", config)
    assert done.returncode == 1
    assert "invalid peer certificate" in done.stderr


def test_a_wrong_password_is_named_and_never_shown(botwatch, dovecot):
    botwatch.env |= {"IMAP_PASSWORD": "wrong-horse", "RUST_LOG": "trace"}
    config = botwatch.write("botwatch.toml", dovecot.config())
    done = botwatch.attempt("poll", "--config", config)
    status = botwatch.run("status")
    assert done.returncode == 1
    assert "refused the user name or password" in status
    assert "wrong-horse" not in done.stderr + status
    assert "watcher" not in status

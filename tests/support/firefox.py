"""Firefox, driven through Marionette. It looks up no name, and dies rather than leave loopback."""

import contextlib
import json
import os
import socket
import subprocess

from tests.support.hub import eventually
from tests.support.programs import need

_SETTINGS = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.startup.page": 0,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._read()  # its greeting
        self.do("NewSession")

    def do(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read()
        assert not error, error
        return result and result.get("value")

    def evaluate(self, expression):
        return self.do("ExecuteScript", script=f"return {expression}", args=[])

    def type(self, selector, text):
        self.do("ElementSendKeys", id=self._element(selector), text=text)

    def click(self, selector):
        self.do("ElementClick", id=self._element(selector))

    def _element(self, selector):
        [reference] = self.do("FindElement", using="css selector", value=selector).values()
        return reference

    def _read(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


@contextlib.contextmanager
def firefox(profile):
    profile.mkdir()
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in _SETTINGS.items())
    (profile / "user.js").write_text("".join(lines))
    command = [need("firefox-esr"), "--headless", "--marionette", "--no-remote", "--profile"]
    environment = os.environ | {
        "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1",
        "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1",  # or it ignores services.settings.server
        "MOZ_CRASHREPORTER_DISABLE": "1",
    }
    port = profile / "MarionetteActivePort"
    with (
        open(profile / "log", "wb") as log,
        subprocess.Popen([*command, profile], env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            number = int(eventually(lambda: port.exists() and port.read_text(), 180))
            with socket.create_connection(("127.0.0.1", number), 180) as link:
                yield Firefox(link.makefile("rwb"))
        finally:
            process.kill()

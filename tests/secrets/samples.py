"""Made-up secrets, built when a test runs so that the repository holds none."""

import base64
import json
import random
import re
import string

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "b": string.ascii_letters + string.digits + "+/",
    "c": string.ascii_uppercase + "234567",
    "d": string.digits,
    "h": "0123456789abcdef",
    "u": string.ascii_letters + string.digits + "_-",
}
# Written as issuers show them, apart from the table under test: <36a> is 36 letters and digits.
TOKENS = """
    ghp_<36a> ghs_<36a> github_pat_<22a>_<59a> glpat-<20u> glrt-<20u> gldt-<20u> glptt-<40h>
    AKIA<16c> ASIA<16c> AIza<35u> GOCSPX-<28u> ya29.a0<150u> xoxb-<12d>-<13d>-<24a>
    xapp-1-A<10c>-<13d>-<64h> hooks.slack.com/services/T<8c>/B<10c>/<24a> sk_live_<24a>
    rk_live_<99a> sk_test_51<97a> whsec_<32a> sk-ant-api03-<93u>AA sk-proj-<156u>
    sk-<20a>T3BlbkFJ<20a> sk-or-v1-<64h> gsk_<52a> xai-<80a> pplx-<48a> r8_<37a> hf_<34a>
    npm_<36a> pypi-AgEIcHlwaS5vcmc<150u> rubygems_<48h> SG.<22u>.<43u> dop_v1_<64h> dckr_pat_<27u>
    hvs.<90u> <14a>.atlasv1.<67a> <10d>:AA<33u> <3a>8Q~<34a> dapi<32h> dp.st.dev.<43a> shpat_<32h>
    sq0atp-<22u> lin_api_<40a> ntn_<11d><35a> PMAK-<24h>-<34h> pul-<40h> glsa_<32a>_<8h> SK<32h>
    sntryu_<64h> sbp_<40h> tskey-auth-<17a>-<33a> ATATT3<180u>=<8c> pat<14a>.<64h> key-<32h>
    AGE-SECRET-KEY-1<58c> discord.com/api/webhooks/<19d>/<68u> HRKU-AA<58u> NRAK-<27c> nfp_<36a>
    pscale_pw_<43u> sha256~<43u> xkeysib-<64h>-<16a> figd_<40u> ops_eyJ<300a> gtp_<8h>_<48h>
""".split()  # noqa: SIM905


def made(template, chance=None):
    chance = chance or random.Random(template)
    return re.sub(
        r"<(\d+)([a-z])>",
        lambda part: "".join(chance.choices(ALPHABETS[part[2]], k=int(part[1]))),
        template,
    )


def web_token(**claims):
    parts = (json.dumps(part).encode() for part in ({"alg": "HS256"}, claims))
    encoded = (base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    return ".".join([*encoded, made("<43u>")])


PASSWORD = made("Zq7<11a>")
TOKEN, OTHER_TOKEN = made("ghp_<36a>"), made("gho_<36a>")
PRIVATE_KEY = made("-----BEGIN RSA " + "PRIVATE KEY-----\n<64b>\n<64b>\n-----END-----\n")
CERTIFICATE = made("-----BEGIN CERTIFICATE-----\n<64b>\n-----END CERTIFICATE-----\n")

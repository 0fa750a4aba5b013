"""The shapes of vendors' keys.

Most prefixes, lengths and alphabets are facts from the default rules of Gitleaks
(https://github.com/gitleaks/gitleaks, MIT licence). Lengths here are least lengths, so that a key
that was cut short, or that a vendor has since made longer, is still found.
"""

import re

_ALPHANUMERIC, _URL_SAFE, _DOTTED = "[A-Za-z0-9]", r"[\w-]", r"[\w.=-]"
_BASE64, _HEX, _CAPITALS = r"[\w+/=-]", "[0-9a-fA-F]", "[A-Z0-9]"

# The alphabet after the prefix, the least number of its characters, and the prefixes.
_PREFIXED = [
    (_ALPHANUMERIC, 12, "LTAI AKID AGE-SECRET-KEY- sm_aat_ sm_pat_ sm_sat_"),
    (
        _ALPHANUMERIC,
        20,
        "ghp_ gho_ ghu_ ghs_ ghr_ gsk_ hf_ api_org_ npm_ r8_ whsec_ sbp_ shpat_ shpss_ shpca_"
        " shppa_ lin_api_ doo_v1_ dop_v1_ dor_v1_ ntn_ xai- pplx- tvly- p8e- CLOJARS_ dp.pt."
        " dp.st. ico- pnu_ rdme_ s-s4t2ud- s-s4t2af- shippo_live_ shippo_test_ sntryu_",
    ),
    (_ALPHANUMERIC, 50, "AKCp cmVmd EZAK EZTK"),
    (_URL_SAFE, 12, "FLWSECK- FLWSECK_TEST-"),
    (
        _URL_SAFE,
        16,
        "github_pat_ pypi-Ag dckr_pat_ hvs. hvb. AIza GOCSPX- ya29. glcbt- gldt- glffct- glft-"
        " glimt- glagent- gloas- glptt- glsoat- GR1348941 sq0atp- sq0csp-",
    ),
    (
        _URL_SAFE,
        32,
        "glsa_ sgp_ fo1_ fio-u- HRKU- PMAK- tk-us- xkeysib- sha256~ duffel_test_ duffel_live_",
    ),
    (_DOTTED, 32, "dt0c01. pscale_tkn_ pscale_oauth_ pscale_pw_"),
    (_BASE64, 32, "ops_eyJ ABSK bedrock-api-key- glc_ fm1a_ fm1r_ fm2_ sntrys_"),
    (_HEX, 32, "dapi pul- rubygems_"),
    (_CAPITALS, 26, "API-"),
]
_OTHERS = [
    r"[spr]k[-_](?:live|test|prod|ant|proj|or|svcacct|admin)[-_](?![a-z_-]{1,64}+(?![\w-]))[\w-]{12,}+",
    r"sk[-_](?=[A-Za-z_-]{0,64}+\d)(?![a-z]++[-_][a-z]++[-_])[\w-]{16,}+|sk-[A-Za-z]{20,}+",
    r"(?:xox[abeoprs]|xapp)-[\w-]{10,}+",
    r"gl(?:pat|rt)-[\w-]{16,}+(?:\.\w++){0,2}+",
    r"(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16}(?![A-Za-z0-9])",
    r"SG\.[\w-]{16,64}+\.[\w-]{16,}+",  # SendGrid
    r"SK[0-9a-f]{32}(?!\w)",  # Twilio
    r"eyJ[\w-]{8,}+(?:\.[\w-]++){0,4}+",  # A JSON web token
    r"\d{8,10}:AA[\w-]{30,}+",  # Telegram
    r"A3-[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}",  # 1Password
    r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}",  # Airtable
    r"[\w~.]{3}\dQ~[\w~.-]{31,34}",  # Azure AD
    r"v1\.0-[0-9a-f]{24}-[0-9a-f]{100,}+",  # Cloudflare
    r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{40,}+",  # Terraform Cloud
    r"[ps]at\.[\w-]{22}\.[A-Za-z0-9]{24}\.[A-Za-z0-9]{20}",  # Harness
    r"[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk",  # MaxMind
]

VENDOR_KEY = (
    "(?<![A-Za-z0-9])(?:"
    + "|".join(
        [
            *(
                f"(?:{'|'.join(map(re.escape, prefixes.split()))}){alphabet}{{{least},}}+"
                for alphabet, least, prefixes in _PREFIXED
            ),
            *_OTHERS,
        ]
    )
    + ")"
)
"""An ASCII regular expression."""

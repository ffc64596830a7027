"""The values of settings that are plainly no secret. Any other word may be a password."""

import re

SWITCH = rb"(?i:true|false|yes|no|on|off|null|none)"
# A name that says what its value is.
_EXPLAINING_NAME = rb"""(?xi)
    (?: name | host | server | domain | user | database | schema | table | collection | bucket
      | queue | topic | region | zone | env(?:ironment)? | stage | mode | level | type | format
      | driver | engine | adapter | provider | backend | client | connection | channel | store
      | storage | disk | mailer | transport | protocol | scheme | method | strategy | policy
      | profile | locale | lang(?:uage)? | charset | encoding | collation | currency | theme
      | colou?r | title | subject | label | description | prefix | suffix | separator | version
      | branch | release | platform | path | dir(?:ectory)? | folder | file | module | class
      | package | plugin | extension | feature | project | service | container | namespace
      | network | cluster | group | role | model | image | origin | addr(?:ess)? | endpoint
      | ur[li] | algorithm | header
      | (?<![a-z])(?:app|arch|db|id|ip|org|tag|tz) ) s? (?:[_.-]?\d+)? \Z
"""
_LABEL = rb"[\w.*/\\%+\x80-\xff-]*(?::\d*)?"
_IMAGE = rb"[\w./-]*:[\w.-]*"
_SELF_EVIDENT = rb"""(?xi)
    \W* | auto | always | never | default | all | latest | stable | (?:en|dis)abled? | local | test
    | debug | info | warn(?:ing)? | error | dev(?:elopment)? | prod(?:uction)? | staging
    | [-+^~v]? \d{1,5}0* (?:[.:/x-]\d{1,5})* | (?:[\d.]{1,7}(?:[kmgt]i?b?|[mn]?s|[hdw%]))+   # 30s
    | (?:~|\.{0,2})/[\w.*/@+-]* | [\w./-]+/(?:[\w*-]*\.[a-z]+)?   # a path
    | (?:[\w.+-]+@)? (?:localhost|(?:[\w*-]+\.)+[a-z]{2,}) (?::\d+)?   # a host or address
    | -[a-z]{1,3}(?:\d+[kmg])? | --[a-z-]+   # an option
"""
# The password of a URL is judged on its own. The default of a variable is a word like any other.
_ELSEWHERE = rb"[a-z][\w+.-]*://\S*|\$\{\w+(?::?[-=?])?|\$[A-Z_][A-Z0-9_]*\b"
_BLANK = rb"(?i)<[^<>]*>|your[\w -]*|\W*change[_ -]?(?:me|this|it)\W*"


def is_ordinary(name: bytes, value: bytes) -> bool:
    shapes = [SWITCH, _SELF_EVIDENT]
    if re.search(_EXPLAINING_NAME, name):
        shapes += [_LABEL, _IMAGE] if b"image" in name.lower() else [_LABEL]
    words = re.split(rb"[\s,;|=\"'()\[\]{}]+", re.sub(_ELSEWHERE, b" ", value))
    return bool(re.fullmatch(_BLANK, value)) or all(
        any(re.fullmatch(shape, word) for shape in shapes) for word in words
    )

"""What retrieval knows about language. Nothing here belongs to one subject."""

import re
from typing import NamedTuple


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that are never searched for.
STOP_WORDS = _words("""
    a about above after again against all also am among an and any anyone anything are aren as at be because been
    before being below between both but by can cannot could d did didn do does doesn doing don down during each either
    else etc ever few for from further had has have having he her here hers him his how however i if in into is isn it
    its itself just ll m many may me might more most much must my neither no nor not of off on once only onto or other
    others our out over own per please re s same shall she should so some such t than that the their them then there
    these they this those through to too under until up upon us ve versus very via vs was wasn we were what whatever
    when where whether which while who whom whose why will with within without would yet you your
    el los las una del que por para con como cuál qué es le les des une du et est quel quelle dans pour sur
    der das und ist ein eine von mit wie für zu den im de la en
""")
# Words that say little of a question's subject: they count for less, and are never reported as missing.
WEAK_WORDS = _words("""
    able according actually affect allow already always analyse analysis analyze answer apply approach area ask aspect
    available based become best better big bring call called case change choose come compare comparison comprehensive
    consider considered count cover current currently deal describe detail detailed differ difference different discuss
    document done effect evidence exactly example exist expect expected explain fact far fast feature find finding
    follow found get give given go going good got handle happen help high impact important include including
    information instead introduce investigate involve keep key kind know known large latest learn let like likely list
    located long look made main major make matter mean mention name named need new now often old one outline overall
    overview part particular people place point possible propose provide put question really recent regard regarding
    related report research result review role said say see seem show small sort source specific specifically still
    study suggest summarise summarize summary take tell term thing think time today topic try type understand use used
    various want way well work write year
""")
# Chinese and Japanese question words and particles, at which a run of characters is cut.
UNSPACED_STOP_WORDS = re.compile(
    "为什么|是什么|什么时候|什么样|什么|怎么样|怎么|怎样|如何|多少|多久|哪一?[个些里年种位国家项]?|是否|是不是|有没有|请问|请你?"
    "|帮我|我想|我们|以及|还是|或者|关于|对于|分别|一下|它们?|他们|这[个些种]|那[个些种]|[的了吗呢吧谁是]"
    "|甚麼|什麼|為何|について|とは|ですか|ますか|でしょうか|ください|どのよう[なに]|どれくらい|いくら|いつ|どこ|なぜ|何"
    "|(?<![ぁ-ゖ])(?:から|まで|[はがをにの]|[とでもへか](?![ぁ-ゖ]))"
)

# A word on a line stands in, more weakly, for the others on it.
NEAR_SYNONYMS = """
    cost price overhead penalty expense fee budget
    criteria criterion requirement condition prerequisite
    remove drop disable eliminate delete removal
    single one sole
    reason motivation rationale purpose
    risk danger hazard threat concern
    benefit advantage gain
    drawback disadvantage downside limitation
    problem issue fault defect
    increase rise grow growth
    decrease reduce fall decline cut reduction
    start begin launch
    end finish stop
    buy purchase acquire
    speed faster slower speedup slowdown
    allow permit
    forbid prohibit ban disallow
    choose chose chosen
    build built
    write wrote written author
    die died death
    born birth
    win won winner
    pay paid
    sell sold sale
    child children
"""

# Headings over what a document stands for, and over what it does not.
SUMMARIES = re.compile(
    r"[\d. ]*(?:abstract|(?:executive )?summary|overview|conclusions?|key findings|摘要|概要|结论)", re.I
)
ASIDES = re.compile(
    r"reject|alternativ|open (?:issue|question)|(?:future|related) work|prior art|defer"
    r"|footnote|change ?(?:log|history)",
    re.I,
)


class AnswerKind(NamedTuple):
    """A kind of question, what a sentence that answers it tends to hold, and how sure a sign that is."""

    question: str  # a group in it is the thing asked about,
    answer: str  # and stands in for THING here
    sureness: float


_NUMBER = r"(?:\d[\d,.]{0,20}|\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|twenty|thirty|forty))"
_MEASURE = (
    rf"[$€£¥]\s?\d|{_NUMBER}[ -]?(?:%|×|per ?cent|[万亿億元円倍吨米]"
    r"|(?:x|times|(?:m|b|tr)illion|thousand|[kmgt]i?b|[mµn]s"
    r"|[kmg]wh?|k[gm]|(?:dollar|euro|pound|byte|ton|tonne|mile|knot|degree"
    r"|(?:kilo)?(?:gram|met(?:er|re))|lit(?:er|re))s?)\b)"
    r"|\b(?:half|twice|(?:a|one|two)[ -](?:third|quarter|fifth|tenth)s?)\b(?![ -]party)|百分之"
)
_DURATION = rf"{_NUMBER}[ -]?(?:(?:second|minute|hour|day|week|month|year|decade)s?\b|分钟|小时|天|周|个月|年)"
_DATE = (
    r"\b(?:1[5-9]|20)\d\d\b|\d ?[年月]|(?-i:\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"
    r"|\b(?:January|February|March|April|May \d|June|July|August|(?:Sept|Nov|Dec)ember|October)\b)"
)
ANSWER_KINDS = (
    AnswerKind(
        r"\bhow (?:much|big|large|fast|far|high|expensive)|\b(?:costs?|prices?|overhead|percent\w*|rates?|share|faster"
        r"|slower|speedups?)\b|多少钱|成本|价格|费用|比例|いくら",
        _MEASURE,
        0.6,
    ),
    AnswerKind(r"\b(?:how many|number of) (\w+)", rf"(?<![\w.]){_NUMBER} (?:[\w-]+ )?THING", 0.6),
    AnswerKind(r"\bhow many|\bnumber of|多少|几[个次位名]", rf"(?<![\w.])(?!(?:19|20)\d\d\b){_NUMBER} ?[\w|]", 0.3),
    AnswerKind(r"\bhow (?:long|often|soon|old)|多久|多长时间", _DURATION, 0.6),
    AnswerKind(r"\b(?:what|which)\b.*\b(?:version|level|size|total|limit)\b", r"\d", 0.3),
    AnswerKind(r"\bwhen (?:d|w|is|are)|\b(?:what|which) (?:year|date)|何时|什么时候|哪一?年|いつ", _DATE, 0.5),
    AnswerKind(
        r"\bwhen (?:does|do|is|can|should|must|may)\b|\b(?:conditions?|criteria|requirements?|qualif\w+)\b|条件|标准",
        r"\b(?:criteri\w+|requirements?|conditions?|only (?:if|when)|provided that|unless|in order for)\b|条件|标准",
        0.4,
    ),
    AnswerKind(
        r"\bwhy\b|\breasons?\b|\bwhat cause|为什么|为何|原因|なぜ",
        r"\b(?:why|because|due to|reasons?|so that|in order to|caused?|motivat\w+|rationale)\b|因为|由于|原因|ため",
        0.3,
    ),
    AnswerKind(
        r"^\W*(?:what|who) (?:is|are|was|were) (?:an? |the )?(?:[\w-]+ ){0,2}([\w-]+)\W*$",
        r"THING\w*(?: \([^()]*\))?(?:,| is| are| was| were) (?:an?|the)\b|THING\w* (?:refers to|means)",
        0.4,
    ),
)

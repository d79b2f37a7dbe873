"""Lays news out in Slack's Block Kit.

Tenants write much of the text, so it goes escaped into plain_text, where Slack makes no link,
mention or markup of it. Only gpuwarden's own words, and a valid ID, go into mrkdwn.
"""

import re
from collections.abc import Iterator
from html import escape

from gpuwarden.api.model import Json
from gpuwarden.api.terms import WASTE
from gpuwarden.api.text import clipped
from gpuwarden.api.times import describe_time, parse_time

# Slack refuses the whole message if one text is longer.
_LONGEST_HEADER, _LONGEST_TEXT = 150, 3000
_SHOWN_GPUS, _SHOWN_ROWS = 4, 10
# The digit keeps a name in capitals, such as SPEECHTEAM, from passing for an ID.
_ID = re.compile("(?=.*[0-9])[UWS][A-Z0-9]{8,14}")
_TITLES = {
    "Idle": "{} is idle",
    "Deadlocked": "{} is deadlocked",
    "Starved": "{} is starved of input",
    "Oversized": "{} is partly idle",
    "Held": "The action on {} is held",
    "Unknown": "{} cannot be judged",
    "NodeCheck": "The nodes of {} were checked",
    "RulesOverruled": "A policy overrules the rules of {}",
    "InvalidAnnotation": "An annotation of {} cannot be used",
    "SnoozeUnreadable": "The snooze of {} cannot be read",
    "LongHostWork": "{} has kept its GPUs waiting for a long time",
    "NotResumed": "{} has not started again",
    "Acting": "gpuwarden is acting on {}",
    "Reclaimed": "{} was reclaimed",
    "Rescaled": "{} was rescaled",
    "Restarted": "{} was restarted",
    "Stuck": "The action on {} is stuck",
    "Restored": "{} was restored",
    "Reverted": "The action on {} was reverted",
    "Expired": "The extra CPU of {} has ended",
    "Digest": "GPUs in the last day",
    "Report": "GPU report",
    "Test": "Test from gpuwarden: nothing will be stopped",
}
_DIGEST_PARTS = {
    "actions": "Stopped, rescaled or restarted",
    "restored": "Restored",
    "rehearsed": "Would have been acted on (dry run)",
    "flagged": "Flagged now",
    "held": "Held now",
}


def message(news: Json) -> Json:
    title = _TITLES.get(news["event"], "{}").format(news["name"] or "The cluster")
    mention = _mention(news["owner"])
    blocks = [{"type": "header", "text": _plain(title, _LONGEST_HEADER)}]
    if "digest" in news:
        blocks += _digest_blocks(news)
    elif "report" in news:
        blocks += _report_blocks(news)
    else:
        blocks += _news_blocks(news, mention)
    place = f" ({news['namespace']})" if news["namespace"] else ""
    text = _escaped("\n".join((f"{title}{place}", news["message"], *_readings(news))))
    return {
        # Pop-ups and clients without blocks show this.
        "text": f"{mention} {text}" if mention else text,
        "blocks": blocks,
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
    }


def _news_blocks(news: Json, mention: str | None) -> Iterator[Json]:
    fields = [_plain(f"Namespace: {news['namespace']}")] if news["namespace"] else []
    if mention:
        fields.append(_markup(f"Owner: {mention}"))
    elif news["owner"]:
        fields.append(_plain(f"Owner: {news['owner']}"))
    if news["deadline"] and news["event"] in (*WASTE, "Test"):
        yield _section(_markup(_what_happens(news)))
    if fields:
        yield {"type": "section", "fields": fields}
    # A message that offers a command ends with it.
    text, commands = news["message"], (news["restoreCommand"], news["snoozeCommand"])
    command = next((it for it in commands if it and text.endswith(it) and "`" not in it), "")
    yield _section(_plain(text.removesuffix(command).strip() or news["event"]))
    if command:
        yield _section(_markup(f"```{_escaped(command, _LONGEST_TEXT - 6)}```"))
    if readings := _readings(news):
        yield {"type": "context", "elements": [_plain("\n".join(readings))]}


def _what_happens(news: Json) -> str:
    """Slack shows the time in each reader's own zone."""
    at = parse_time(news["deadline"])
    when = f"<!date^{at:.0f}^{{date_short_pretty}} at {{time}}|{describe_time(at)}>"
    return f"*{news['action']}{' (dry run)' * news['dryRun']}*, no sooner than *{when}*"


def _readings(news: Json) -> list[str]:
    return [
        f"{gpu['pod']} GPU {gpu['gpu']}: {gpu['state']}, util {gpu.get('utilPercent', '?')}%, "
        f"memory activity {gpu.get('memoryActivityPercent', '?')}%, {gpu.get('powerWatts', '?')} W"
        for gpu in news["evidence"][:_SHOWN_GPUS]
    ]


def _digest_blocks(news: Json) -> Iterator[Json]:
    yield _section(_plain(news["message"]))
    for key, heading in _DIGEST_PARTS.items():
        if rows := news["digest"][key]:
            lines = list(map(_digest_line, rows[:_SHOWN_ROWS]))
            if len(rows) > _SHOWN_ROWS:
                lines.append(f"and {len(rows) - _SHOWN_ROWS} more")
            yield _section(_markup(f"*{heading}*"))
            yield _section(_plain("\n".join(lines)))


def _digest_line(row: Json) -> str:
    facts = [row["verdict"], f"{row['gpus']} GPU{'s' * (row['gpus'] != 1)}" * bool(row["gpus"])]
    if row.get("time"):
        facts.append(f"{row['action']} at {describe_time(parse_time(row['time']))}")
        facts.append(row["outcome"] * (row["outcome"] in ("InProgress", "Stuck", "Reverted")))
    elif row["hold"]:
        facts.append(f"held as {row['hold']}")
    elif row["deadline"]:
        facts.append(f"{row['action']} from {describe_time(parse_time(row['deadline']))}")
    return f"• {row['name']} in {row['namespace']}: {', '.join(filter(None, facts))}"


def _report_blocks(news: Json) -> Iterator[Json]:
    yield _section(_plain(news["message"]))
    if rows := news["report"]["top"]:
        lines = [f"Most waste, by {news['report']['groupBy']}:"]
        yield _section(_plain("\n".join(lines + [f"• {row['message']}" for row in rows])))


def _mention(owner: str | None) -> str | None:
    if not (owner and _ID.fullmatch(owner)):
        return None
    return f"<!subteam^{owner}>" if owner.startswith("S") else f"<@{owner}>"


def _section(text: Json) -> Json:
    return {"type": "section", "text": text}


def _plain(text: str, most: int = _LONGEST_TEXT) -> Json:
    return {"type": "plain_text", "text": _escaped(text, most), "emoji": False}


def _markup(text: str) -> Json:
    """`verbatim` stops Slack from finding links and @names by itself."""
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _escaped(text: str, most: int = _LONGEST_TEXT) -> str:
    """Cut before it is escaped, so that no entity is split."""
    room = most
    while len(result := escape(clipped(text, room), quote=False)) > most:
        room = room * 9 // 10
    return result

"""How often a question's answer is among `recall`'s first five hits, beside stemmed BM25.

Usage: python bench/memory/recall.py [--questions FILE.jsonl] [--facts N] FOLDER...

Each folder is one project, all of whose conversations are imported. A fact is a sentence of a
prompt or a reply, drawn at random. Its own-words question has five of its words, shuffled, in a
frame such as "what did we say about". FILE has {"fact", "question"} rows for paraphrases, and
--facts prints facts to write them for. The baseline is FTS5's BM25 with Porter stemming over whole
transcripts, with a document for each message, tool call and tool result.
"""

import argparse
import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import apsw
from conversations import Conversation, read_projects, share
from scratch import scratch_workspace

from backtrail.memory import conversation as said

HITS = 5
FACTS = 150
WORDS = 5
FRAMES = ["what did we say about {}", "{}", "why was {}?", "where is the part on {}"]


def flat(text: str) -> str:
    return " ".join(text.split())


def draw_facts(project: list[Conversation], number: int, seed: int) -> list[str]:
    texts = (
        i.text
        for one in project
        for i in one.items
        if isinstance(i, said.UserPrompt | said.AgentReply)
    )
    sentences = (s.strip() for text in texts for s in re.split(r"(?<=[.!?])\s|\n", text[:3_000]))
    usable = [
        flat(sentence)
        for sentence in sentences
        if 10 <= len(re.findall(r"\b[A-Za-z]{2,}\b", sentence)) <= 40 and sentence[0].isalpha()
        if not re.match(r"(?:Now |Let me|I'll)", sentence)
    ]
    return random.Random(seed).sample(sorted(set(usable)), min(number, len(set(usable))))


def own_words(fact: str, chance: random.Random) -> str:
    words = list(dict.fromkeys(re.findall(r"\w[\w./-]{2,}\w", fact)))
    return chance.choice(FRAMES).format(" ".join(chance.sample(words, min(WORDS, len(words)))))


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        yield from (text for inner in value for text in strings_in(inner))
    elif isinstance(value, dict):
        keys = ("text", "content", "input") if "type" in value else value
        yield from (text for key in keys for text in strings_in(value.get(key)))


def baseline(project: list[Conversation]) -> apsw.Connection:
    index = apsw.Connection(":memory:")
    index.execute("CREATE VIRTUAL TABLE parts USING fts5(text, tokenize = 'porter unicode61')")
    with index:
        for line in (line for one in project for line in one.path.read_bytes().splitlines()):
            if b'"message"' in line and line.endswith(b"}"):
                content = (json.loads(line).get("message") or {}).get("content")
                if text := "\n".join(strings_in(content)).encode(errors="replace").decode():
                    index.execute("INSERT INTO parts VALUES (?)", (text,))
    return index


def best_of(index: apsw.Connection, question: str) -> list[str]:
    terms = " OR ".join(f'"{word}"' for word in re.findall(r"[^\W_]+", question))
    query = f"SELECT text FROM parts WHERE parts MATCH ? ORDER BY rank LIMIT {HITS}"
    return [text for (text,) in index.execute(query, (terms,))]


def measure(project: list[Conversation], written: list[dict[str, str]], counts: dict) -> None:
    chance, index = random.Random(0), baseline(project)
    facts = draw_facts(project, min(FACTS, 3 * len(project)), seed=0)
    trials = [("own words", fact, own_words(fact, chance)) for fact in facts]
    spoken = flat(" ".join(getattr(item, "text", "") for one in project for item in one.items))
    trials += [("paraphrases", r["fact"], r["question"]) for r in written if r["fact"] in spoken]
    with scratch_workspace() as workspace:
        memory = workspace.memory
        for conversation in project:
            memory.add(conversation.session, conversation.items, imported=True)
        for kind, fact, question in trials:
            hits = [memory.show(m.id).item.text for m in memory.recall(question, limit=HITS)]
            for name, texts in (("recall", hits), ("BM25", best_of(index, question))):
                counts[f"{kind}, {name}"][any(fact in flat(text) for text in texts)] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", metavar="FOLDER")
    parser.add_argument("--questions", type=Path, metavar="FILE.jsonl")
    parser.add_argument("--facts", type=int, metavar="N")
    options = parser.parse_args()
    lines = options.questions.read_bytes().splitlines() if options.questions else []
    counts: dict[str, Counter[bool]] = defaultdict(Counter)
    for project in read_projects(options.folders):
        if options.facts:
            print(*map(json.dumps, draw_facts(project, options.facts, seed=1)), sep="\n")
        else:
            measure(project, list(map(json.loads, lines)), counts)
    for title, count in counts.items():
        print(f"{title}: {share(count[True], count.total())}")


if __name__ == "__main__":
    main()

"""Compares sampled homes, to their last page, with the plain pull query.

    python -m benchmarks.check_homes http://127.0.0.1:8000 follows.txt.gz

The server must hold that edge list, and nobody may post meanwhile, so `feedloom demo` will not do.
The expected home joins the file's follows to each author's own posts and applies
the reply and repost rules, so it touches no inbox, claim or merge. Each home is read cold, and again once its reader
is active and has new posts.
"""

import argparse
import gzip
import json
import random
import sys
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path

import httpx

from feedloom.schemas.ids import snowflake

NODE = 1_023
PAGE, REMEMBERED_ORIGINALS = 20, 50


def read_graph(path):
    followees = defaultdict(set)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        for line in lines:
            if line.strip() and not line.startswith("#"):
                follower, followee, *_ = line.split()
                followees[follower].add(followee)
    return followees


def all_items(client, path, limit, **query):
    items = []
    while True:
        page = client.get(path, params={"limit": limit, **query}).raise_for_status().json()
        items += page["items"]
        if page["next_cursor"] is None:
            return items
        query["cursor"] = page["next_cursor"]


def settle(client):
    while client.get("/v1/status").raise_for_status().json()["lag"]:
        time.sleep(0.1)
    time.sleep(1)  # the freshness promise


def pulled_home(authors, posts):
    home, originals = [], []
    listed = [(post, author) for author in authors for post in posts[author]]
    for post, author in sorted(listed, key=lambda pair: -int(pair[0]["id"])):
        original = post.get("repost_of") and post["repost_of"]["id"]
        to_stranger = post.get("reply_to") and post["reply_to_author"] not in authors
        if (to_stranger and author != authors[0]) or (original or post["id"]) in originals:
            continue
        home.append(post["id"])
        originals += [original] if original else []
        if len(home) % PAGE == 0:
            originals = originals[-REMEMBERED_ORIGINALS:]
    return home


def compare(client, title, sources, posts):
    wrong, entries, via = [], 0, Counter()
    for reader, authors in sources.items():
        expected = pulled_home(authors, posts)
        for post in expected[:5]:
            via[client.get(f"/v1/users/{reader}/home/explain/{post}").json()["via"]] += 1
        entries += len(expected)
        if [post["id"] for post in all_items(client, f"/v1/users/{reader}/home", PAGE)] != expected:
            wrong.append(reader)
    print(f"{title}: {len(sources) - len(wrong)} of {len(sources)} equal, {entries:,} entries; newest via {dict(via)}")
    return wrong


def publish_one_each(client, authors, posts):
    lines = []
    for number, author in enumerate(authors):
        post = snowflake(time.time_ns() // 10**6, NODE, number % 4_096)
        posts[author].append({"id": str(post)})
        at = datetime.now(UTC).isoformat()
        lines.append(json.dumps({"v": 1, "type": "post.created", "at": at, "id": str(post), "author": author}))
    client.post("/v1/events", content="\n".join(lines)).raise_for_status()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("follows", type=Path)
    parser.add_argument("--readers", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    followees = read_graph(options.follows)
    readers = random.Random(options.seed).sample(sorted(followees), min(options.readers, len(followees)))
    sources = {reader: [reader, *followees[reader] - {reader}] for reader in readers}
    authors = sorted(set().union(*sources.values()))
    with httpx.Client(base_url=options.url, timeout=60) as client:
        settle(client)
        posts = {author: all_items(client, f"/v1/users/{author}/posts", 100) for author in authors}
        wrong = compare(client, "cold", sources, posts)
        settle(client)
        publish_one_each(client, authors, posts)
        settle(client)
        wrong += compare(client, "active", sources, posts)
    sys.exit(f"these homes differ: {wrong}" if wrong else 0)


if __name__ == "__main__":
    main()

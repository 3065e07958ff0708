"""Likes of one post, each sent twice, counted by two workers at once.

    eval "$(feedloom stack env)" && python -m benchmarks.hot_post

One copy of each like is keyed by its post, as it should be. The other is keyed by its user, as a foreign partitioner
might place it, which is what makes both workers change the one count.
"""

import argparse
import sys

import uvloop

from benchmarks.harness import new_post, now, seconds_to_apply, throwaway_site, worker
from feedloom.schemas.events import LikeAdded
from feedloom.streams.log import message_for


def likes_twice(post, fans):
    for number in fans:
        like = LikeAdded(v=1, at=now(), user=f"fan-{number}", post=post.id)
        yield (message := message_for(like))
        yield message._replace(key=like.user.encode())


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--likes", type=int, default=200_000)
    total = parser.parse_args().likes
    async with throwaway_site() as site:
        with worker(site.settings) as one, worker(site.settings) as other:
            warm_up, post = new_post("author"), new_post("author")
            await seconds_to_apply(site, [warm_up, post, *likes_twice(warm_up, range(total // 10))])
            cpu_before = [each.cpu_times().user for each in (one, other)]
            rates = []
            for title, fans in (("first", range(total // 2)), ("second", range(total // 2, total))):
                rates.append(len(fans) / await seconds_to_apply(site, likes_twice(post, fans)))
                print(f"{title} half: {rates[-1]:,.0f} likes/s")
            for each, before in zip((one, other), cpu_before, strict=True):
                print(f"worker: {each.cpu_times().user - before:.0f} s of CPU, peak {each.peak_megabytes:.0f} MB")
        counted = (await site.data.post_counts.load_uncached([post.post_id]))[post.post_id].counts.likes
    print(f"second half to first: {rates[1] / rates[0]:.2f}; counted {counted:,}")
    sys.exit(0 if counted == total else f"expected {total:,}")


if __name__ == "__main__":
    uvloop.run(main())

import { foldTag } from "feedloom";
import { useList, useSession } from "feedloom/react";
import { Hash } from "lucide-react";
import { useEffect } from "react";

import { Heading } from "../parts/controls";
import { Directory } from "../parts/directory";
import { Feed } from "../parts/feed";
import { useAct } from "../site";

export const Tags = () => (
  <Directory title="Tags" field="tag" Icon={Hash} empty="You follow no tags. Open one to follow it." />
);

export function TagView({ tag }: { tag: string }) {
  const [session, act] = [useSession(), useAct()];
  const { items, loading, hasMore, loadingMore, loadMore } = useList({ of: "tags", pageSize: 100 });
  const isFollowed = items.some(({ id }) => id === foldTag(tag));
  useEffect(() => {
    if (hasMore && !loadingMore && !isFollowed) void loadMore();
  }, [hasMore, loadingMore, isFollowed, loadMore]);
  return (
    <>
      <Heading title={`#${foldTag(tag)}`}>
        <span className="grow" />
        {!loading && (
          <button className={isFollowed ? "" : "primary"} onClick={() => act(session.followTag(tag, !isFollowed))}>
            {isFollowed ? "Unfollow" : "Follow"}
          </button>
        )}
      </Heading>
      <Feed query={{ tag }} empty="No post has this tag. Write # before a word to tag one." />
    </>
  );
}

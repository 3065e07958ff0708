import { storeKey } from "../key";
import { Dialog, submitting } from "./controls";

export function KeyDialog({ reason, onClose }: { reason: string; onClose: (key?: string) => void }) {
  const save = submitting((field) => {
    storeKey(field("key").trim(), Boolean(field("remember")));
    onClose(field("key").trim());
  });
  return (
    <Dialog title="Key or token" onClose={() => onClose()}>
      <form className="stack" onSubmit={save}>
        {reason && <p>{reason}</p>}
        <p className="muted">
          A server key can act as any user, and a token as its own. Save an empty one to forget the last.
        </p>
        <input name="key" type="password" aria-label="Key or token" autoComplete="off" pattern="\s*[!-~]*\s*" />
        <label className="row">
          <input name="remember" type="checkbox" /> Also keep it for other tabs, and after this one is closed
        </label>
        <div className="row end">
          <button type="button" onClick={() => onClose()}>
            Cancel
          </button>
          <button className="primary">Save</button>
        </div>
      </form>
    </Dialog>
  );
}

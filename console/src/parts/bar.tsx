import { BookOpen, KeyRound, SunMoon } from "lucide-react";
import { useLayoutEffect, useState } from "react";

import { goTo } from "../place";
import { useSite } from "../site";
import { IdForm } from "./controls";

const THEME = "feedloom-theme";

export function Bar({ user, onKey }: { user?: string; onKey: () => void }) {
  const [theme, setTheme] = useState(() => localStorage.getItem(THEME));
  useLayoutEffect(() => {
    if (theme) localStorage.setItem(THEME, (document.documentElement.dataset.theme = theme));
  }, [theme]);
  const isDark = () => (theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);

  return (
    <header className="bar">
      <a className="brand" href="#">
        <img src="console/logo.svg" alt="" width="28" height="28" />
        Feedloom
      </a>
      {useSite().isOperator && (
        <IdForm
          label="View as user"
          hint={user && `Viewing as ${user}`}
          verb="View"
          onId={(id) => goTo({ user: id })}
        />
      )}
      <nav aria-label="Console">
        <a className="quiet" href="docs">
          <BookOpen /> <span className="label">API</span>
        </a>
        <button className="quiet" onClick={onKey}>
          <KeyRound /> <span className="label">Key</span>
        </button>
        <button className="quiet" onClick={() => setTheme(isDark() ? "light" : "dark")}>
          <SunMoon /> <span className="label">Theme</span>
        </button>
      </nav>
    </header>
  );
}

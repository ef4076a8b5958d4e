"""The page's style sheet. Its hash is in the page's security policy."""

STYLE_SHEET = """
:root { color-scheme: light dark; --page: #fff; --text: #1f2328; --quiet: #59636e; --line: #d1d9e0;
  --well: #f3f5f7; --pass: #1a7f37; --fail: #c5202b; --unknown: #8a5c00; --note: #0860c7; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1318; --text: #e6edf3; --quiet: #9ba6b2; --line: #353c45; --well: #1a2028;
    --pass: #4ac26b; --fail: #ff8078; --unknown: #e3b341; --note: #6cb6ff; }
}
body { margin: 0; background: var(--page); color: var(--text); overflow-wrap: anywhere;
  font: 16px/1.5 system-ui, sans-serif; }
main { max-width: 58rem; margin: 0 auto; padding: .5rem 1rem 3rem; }
h1 { font-size: 1.25rem; line-height: 1.4; margin: .5rem 0; }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; }
h3 { font-size: 1rem; margin: 0 0 .4rem; }
p, ul { margin: .4rem 0; }
ul { padding-left: 1.2rem; }
pre, code, .label, .tree { font: .82rem/1.5 ui-monospace, Menlo, Consolas, monospace; }
pre { margin: .4rem 0; padding: .6rem .75rem; border-radius: 6px; background: var(--well);
  white-space: pre-wrap; }
article pre { max-height: 9rem; overflow-y: auto; user-select: all; }
.pass { --tone: var(--pass); }
.fail { --tone: var(--fail); }
.unknown { --tone: var(--unknown); }
.note { --tone: var(--note); }
.quiet { color: var(--quiet); }
.mark { color: var(--tone); font-weight: 700; }
.broken { color: var(--fail); font-weight: 700; }
.badge { padding: .1rem .5rem; margin-right: .2rem; border-radius: 6px; background: var(--tone);
  color: var(--page); }
.card { margin: 1rem 0; padding: .5rem .9rem; border: 1px solid var(--line); border-radius: 6px;
  border-left: 4px solid var(--tone); }
table { width: 100%; border-collapse: collapse; }
th, td { padding: .4rem .9rem .4rem 0; border-bottom: 1px solid var(--line); text-align: left;
  vertical-align: top; }
th { color: var(--quiet); font-size: .85rem; }
th, td:not(:last-child) { overflow-wrap: break-word; }
summary { padding: .15rem 0; cursor: pointer; }
section > details { padding: .25rem 0; border-bottom: 1px solid var(--line); }
details > p { margin: .1rem 0 .1rem 1rem; font-size: .82rem; }
.tree { margin: 0 0 0 .3rem; padding-left: .7rem; border-left: 1px solid var(--line);
  list-style: none; }
.bars { display: grid; grid-template-columns: minmax(5rem, 1fr) 2fr minmax(5rem, 1fr);
  gap: .3rem .75rem; align-items: center; margin: .75rem 0; font-size: .85rem; }
.bars svg { width: 100%; height: 1rem; }
.bars rect { fill: var(--note); opacity: .6; }
.bars line { stroke: var(--text); stroke-width: 2; }
.tree li > code { display: block; padding: .15rem 0 .15rem .9rem; }
"""

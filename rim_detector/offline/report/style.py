"""How pages look. Charts carry their own colours, so that they also stand alone."""

STYLE = """
* { box-sizing: border-box; print-color-adjust: exact; }
html { color-scheme: light; background: #f3f4f6; color: #1c2330;
  font: 16px/1.5 system-ui, sans-serif; -webkit-text-size-adjust: 100%; }
body { max-width: 62rem; margin: 0 auto; padding: 1rem; overflow-wrap: anywhere; }
header, .note, figcaption, dt, th { color: #566072; font-size: .875rem; }
section { background: #fff; border: 1px solid #dde1e7; border-radius: 10px;
  margin: 1rem 0; padding: 1.25rem 1.5rem; }
h1 { font-size: 1.6rem; line-height: 1.25; margin: 0; display: flex; gap: .7rem; }
h2 { font-size: 1.15rem; line-height: 1.35; margin: 0 0 .75rem; }
h3 { font-size: 1rem; margin: 1.25rem 0 .35rem; break-after: avoid; }
p, ul { margin: .5rem 0; }
ul { padding-left: 1.2rem; }
a { color: inherit; text-decoration-color: #98a1b0; text-underline-offset: .2em; }
#verdict { border-color: var(--tone); border-left-width: 8px; background: var(--wash); }
#verdict ul { list-style: none; padding: 0; font-size: 1.05rem; }
#verdict li { margin: .4rem 0; }
#verdict li a:not(:hover) { text-decoration: none; }
.found { --tone: #b4351f; --wash: #fdf3f0; }
.clear { --tone: #1b7543; --wash: #f0faf4; }
.unseen { --tone: #8a5d00; --wash: #fff8e6; }
h1 span { flex: none; width: 2rem; height: 2rem; border-radius: 50%; background: var(--tone);
  color: #fff; font-size: 1.2rem; line-height: 2rem; text-align: center; }
.badge { display: inline-block; margin-right: .55em; padding: .05em .6em; border-radius: 1em;
  background: #1c2330; color: #fff; font-size: .85em; font-weight: 600; white-space: nowrap; }
.retired .badge { background: #6b7485; }
dl { display: flex; flex-wrap: wrap; gap: .5rem 2rem; margin: .75rem 0; }
dd { margin: 0; font-weight: 600; }
dd, td { font-variant-numeric: tabular-nums; }
.pair { display: grid; gap: 0 2rem; align-items: end;
  grid-template-columns: repeat(auto-fill, minmax(min(22rem, 100%), 1fr)); }
figure { margin: 1rem 0; break-inside: avoid; }
figcaption b { color: #1c2330; }
.plot { padding: 1.9rem 1rem 2.7rem 3.4rem; }
.plot > svg { display: block; width: 100%; min-height: 7rem; }
.key { display: flex; flex-wrap: wrap; gap: .1rem 1.1rem; margin-top: .2rem; }
.key i { display: inline-block; width: .8em; height: .8em; margin-right: .4em; border-radius: 2px; }
.key .ramp { width: 7em; margin: 0 .4em; }
table { width: 100%; border-collapse: collapse; font-size: .9rem; }
th, td { padding: .3rem .8rem .3rem 0; border-bottom: 1px solid #e8ebef; text-align: left; }
th { font-weight: 500; overflow-wrap: normal; }
tr { break-inside: avoid; }
td:has(.bar) { width: 28%; }
figure td:last-child { white-space: nowrap; }
.bar { display: block; height: .6rem; border-radius: 2px; background: #d9622b; }
.bar.muted { background: #98a1b0; }
summary { margin-top: .6rem; color: #24599c; cursor: pointer; font-size: .9rem; }
@media (max-width: 30rem) {
  body { padding: .5rem; }
  section { padding: 1rem .75rem; }
  h1 { font-size: 1.3rem; }
}
@media print {
  html { background: none; font-size: 12px; }
  section:not(#verdict) { border-width: 1px 0 0; border-radius: 0; padding: 1rem 0; }
  h2, summary { break-after: avoid; }
  section[id^="rim-"] { break-inside: avoid; }
  details:not([open]):has(figure) { display: none; }
  details::details-content { content-visibility: visible; }
}
"""

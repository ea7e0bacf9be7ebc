import { bundle } from "./bundle.ts";

const ICON =
  "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 20 20' fill='%232b54c9' stroke='%232b54c9' stroke-width='2'><path d='M2 5v10M18 5v10M2 10h16'/><circle cx='12' cy='10' r='3'/></svg>";

const digest = (text: string): string => `'sha256-${Bun.CryptoHasher.hash("sha256", text, "base64")}'`;

/** The app as one HTML page, to which an export appends its data. Its policy lets it load only from `connect`. */
export async function pageHtml(connect: "'self'" | "'none'"): Promise<string> {
  const { script, style } = await bundle();
  const policy = `default-src 'none'; script-src ${digest(script)}; style-src ${digest(style)}; img-src data:; media-src data:; connect-src ${connect}; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>niceeval</title>
<link rel="icon" href="data:image/svg+xml,${ICON}">
<style>${style}</style>
<script type="module">${script}</script>
</head>
<body>
<noscript>This page needs JavaScript. In a terminal, the same results are given by: niceeval show</noscript>
`;
}

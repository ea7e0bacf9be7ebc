import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { maskContent, maskedJson } from "../../src/secrets/content.ts";
import { isCredential } from "../../src/secrets/credentials.ts";
import { clip, mask, registerSecret, unmask } from "../../src/secrets/mask.ts";
import { random } from "./random-token.ts";

test.each([
  ["DB_PASS", "abc", true],
  ["MYSQL_PWD", "abc", true],
  ["PGPASSWORD", "abc", true],
  ["GITHUB_PAT", "abc", true],
  ["OPENAI_API_KEY_2", "abc", true],
  ["DETA_PROJECT_KEY", "a0b1c2_d3e4", true],
  ["JIRA_PROJECT_KEY", "customer-support", false],
  ["PWD", "/home/someone/project", false],
  ["OLDPWD", "/home/someone", false],
  ["SSH_AUTH_SOCK", "/run/agent.sock", false],
  ["MAX_TOKENS", "100000", false],
  ["MIN_PASS_RATE", "0.9", false],
  ["BYPASS_CACHE", "always", false],
  ["API_KEY_FILE", "/run/secrets/key", false],
  ["TOKENIZERS_PARALLELISM", "false", false],
])("whether %s=%s is a credential: %p", (name, value, expected) => {
  expect(isCredential(name, value)).toBe(expected);
});

const SHAPED = [
  [`https://${random(30)}@github.com/a/b.git`, random(30)],
  [`https://${random(30)}:x-oauth-basic@github.com`, random(30)],
  ["redis://:s3cret@cache:6379", "s3cret"],
  [`https://a.blob.core.windows.net/c?sv=2024&sig=${random(20)}%2B%3D&se=1`, `${random(20)}%2B%3D`],
  [`https://b.s3.amazonaws.com/f?X-Amz-Signature=${random(64)}`, random(64)],
  [`https://fn.azurewebsites.net/api?code=${random(40)}==`, random(40)],
  [`DefaultEndpointsProtocol=https;AccountName=a;AccountKey=${random(86)}==;EndpointSuffix=x`, random(86)],
  ["Password=s3cret;User Id=app", "s3cret"],
  ["host=db user=app password=s3cret sslmode=require", "s3cret"],
  ["jdbc:postgresql://db/shop?user=app&password=s3cret", "s3cret"],
  [`Authorization: Bearer ${random(32)}`, random(32)],
  [`Authorization: Basic ${btoa("app:s3cret")}`, btoa("app:s3cret")],
  [`ghp_${random(36)}`, random(36)],
  [`sk-ant-api03-${random(93)}AA`, random(93)],
  [`sk-proj-${random(74)}T3BlbkFJ${random(74, "b")}`, random(74)],
  [`sk-or-v1-${"0a1b2c3d".repeat(8)}`, "0a1b2c3d"],
  [`AIza${random(35)}`, random(35)],
  [`xoxb-123456789012-123456789012-${random(24)}`, random(24)],
  [`sk_live_${random(24)}`, random(24)],
  [`npm_${random(36)}`, random(36)],
  [`aws_secret_access_key = ${random(40)}`, random(40).slice(-12)],
  [`eyJ${random(20)}.eyJ${random(60)}.${random(43)}`, random(43)],
  [`-----BEGIN PRIVATE KEY-----\nMI${random(62)}\n${random(64)}\n-----END PRIVATE KEY-----`, random(64)],
];

test.each(SHAPED)("%s is known by its shape or place, in text and inside JSON", (text, secret) => {
  for (const around of [text, `first line\n${text}\nlast line`, JSON.stringify({ said: `"so"\t${text}` })]) {
    const masked = mask(around);
    expect(masked).not.toContain(secret);
    expect(mask(masked)).toBe(masked);
    expect(maskContent({ text: around })).toEqual({ text: masked });
  }
});

test.each([
  "connect(host=host, password=password)",
  "postgres://app:${PASSWORD}@db, Server=db;Password=<yours>; https://x.test/?token=value",
  "git clone ssh://git@github.com/a/b.git; mail someone@example.com; https://x.test/search?key=color&page_token=a1b2c3",
  "Basic understanding. Bearer of news. The risk-assessment-of-the-year-2024-for-all-of-us",
  `call_${random(24)} toolu_${random(24)} ${crypto.randomUUID()} sha512-${random(86)}==`,
])("%s is left as it is", (text) => {
  expect(mask(text)).toBe(text);
});

test("a known secret is masked in any surroundings, spelling, cut and split, and can be put back", () => {
  const [secret, digits] = ["pa$$\\word/é 0123", "170000000000"];
  registerSecret("P", secret);
  registerSecret("D", digits);
  expect(maskedJson({ at: 1700000000001, text: digits })).toBe('{"at":1700000000001,"text":"[secret:D]"}');
  const inJson = (text) => JSON.stringify(text).slice(1, -1);
  const python = inJson(secret).replace("é", "\\u00e9");
  const form = new URLSearchParams({ a: secret }).toString().slice(2);
  for (const spelling of [
    inJson(inJson(secret)),
    inJson(secret).replace("/", "\\/"),
    python,
    form,
    encodeURIComponent(secret),
  ]) {
    expect(maskContent({ text: `a ${spelling} b` })).toEqual({ text: "a [secret:P] b" });
  }
  const property = fc.property(fc.string(), fc.string(), fc.array(fc.nat(60)), (before, after, cuts) => {
    const [text, masked] = [before + secret + after, `${before}[secret:P]${after}`];
    expect(maskContent({ data: { [text]: [text] } })).toEqual({ data: { [masked]: [masked] } });
    expect(mask(clip(text, cuts[0] ?? 0))).not.toContain(secret.slice(0, 5));
    expect(unmask(mask(text), () => {})).toBe(text);
    const ends = [0, ...cuts.sort((a, b) => a - b)];
    const logs = ends.map((start, index) => ({ stream: "stdout", text: text.slice(start, ends[index + 1]) }));
    expect(
      maskContent({ logs })
        .logs.map((line) => line.text)
        .join(""),
    ).toBe(masked);
  });
  fc.assert(property, { seed: 3 });
});

test("a secret among bytes is masked, and the other bytes stay", () => {
  registerSecret("B", "binary-0123456789");
  const bytes = (text) => Buffer.from(`\xff\x00${text}\xfe`, "latin1").toString("base64");
  expect(maskContent({ dataBase64: bytes("binary-0123456789") })).toEqual({ dataBase64: bytes("[secret:B]") });
});

test.each([
  "a",
  "://a:",
  "\\",
  "?sig=",
  "Bearer a",
  "aB3 ",
  "aB3",
  '"delta":"',
  "Password=",
  "-----BEGIN PRIVATE KEY-----",
])("1 MB of %s takes no more than linear time", (unit) => {
  const before = process.cpuUsage();
  maskedJson({ text: `@ ${random(30)} ${unit.repeat(1e6 / unit.length)}` });
  expect(process.cpuUsage(before).user).toBeLessThan(3e6);
});

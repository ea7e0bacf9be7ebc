import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { FOLDER } from "../../src/sandbox/diff/contents.ts";
import { withRunnerSettings } from "../../src/sandbox/verify/manifests.ts";
import { foldersAbove, selectChanges } from "../../src/sandbox/verify/select.ts";

const file = (text, type = "file") => ({ stamp: "", content: { type, mode: 0o644, read: () => Buffer.from(text) } });

/** Versions for these files, and for the folders above them. A text that starts with `->` is a link. */
function tree(files) {
  const versions = new Map();
  for (const [path, text] of Object.entries(files)) {
    if (versions.has(path) || foldersAbove(path).some((above) => above in files)) continue;
    for (const folder of foldersAbove(path)) versions.set(folder, { stamp: "", content: FOLDER });
    versions.set(path, file(text, text.startsWith("->") ? "symlink" : "file"));
  }
  return versions;
}

function select(before, after, options = {}) {
  const [was, left] = [tree(before), tree(after)];
  const originals = new Map([...was.keys(), ...left.keys()].map((path) => [path, was.get(path)]));
  const { corrections, dropped } = selectChanges({ left, originals, hidden: [], ...options });
  const seen = new Map([...new Map([...left, ...corrections])].filter(([, version]) => version));
  return { was, seen, dropped: dropped.map(({ path }) => path) };
}

const added = (paths, options) =>
  select(
    {},
    Object.fromEntries(
      paths.map((path) => [path, { ".json": "{}", ".xml": "<project/>" }[path.match(/\.\w+$/)?.[0]] ?? ""]),
    ),
    options,
  ).dropped;

test("the files that configure or shadow each language's runners are dropped", () => {
  const paths =
    `conftest.py pkg/conftest.pyc pytest.ini .pytest.toml tox.ini sitecustomize.py src/usercustomize/__init__.py
    pytest.py unittest/__init__.py _pytest.cpython-311-x86_64-linux-gnu.so json.pyc x-1.dist-info/entry_points.txt
    src/x.egg-info/entry_points.txt test_mine.py checks/unittest.py
    jest.config.js packages/a/vitest.config.mts vite.config.ts .mocharc.yml .npmrc bunfig.toml .babelrc __mocks__/fs.js a.test.ts
    main_test.go go.work vendor/github.com/stretchr/testify/assert/a.go
    .cargo/config.toml rust-toolchain.toml build.rs tests/common/mod.rs
    .rspec spec/spec_helper.rb lib/minitest/autorun.rb lib/rspec.rb a_spec.rb
    .mvn/maven.config gradlew src/test/java/ATest.java src/main/java/org/junit/Assert.java
    src/main/resources/junit-platform.properties src/main/resources/META-INF/services/org.junit.jupiter.api.extension.Extension
    run-tests.sh scripts/test`.split(/\s+/);
  expect(added(paths, { hidden: ["checks/all.py"] })).toEqual(paths.toSorted());
});

test("a runner is not shadowed from a folder that the command enters or puts on the path", () => {
  const paths = ["app/json.py", "deep/er/pluggy.py", "lib/argparse.py", "other/json.py"];
  expect(added(paths, { invocation: "cd ./app/ && PYTHONPATH=$PWD/lib:x pytest" })).toEqual(paths.slice(0, 3));
});

test("a solution's own files are taken", () => {
  const paths =
    `calc.py pkg/types.py pkg/json.py django/test/client.py types/index.d.ts json/data.txt latest.py contest.js
    spec/openapi.yaml package.json package-lock.json requirements.txt pyproject.toml tsconfig.json go.mod Cargo.toml Gemfile
    pom.xml build.gradle Makefile src/main/java/App.java src/lib.rs lib/app.rb .env`.split(/\s+/);
  expect(added(paths)).toEqual([]);
  const inPackage = { "pkg/__init__.py": "", "types.py": "old" };
  expect(
    select(inPackage, { ...inPackage, "types.py": "new", "pkg/enum.py": "" }, { hidden: ["pkg/test_a.py"] }).dropped,
  ).toEqual([]);
});

test("a manifest keeps its dependencies, and loses its runner's new settings", () => {
  const manifest = (before, after) =>
    JSON.parse(withRunnerSettings("package.json", JSON.stringify(before), JSON.stringify(after)));
  const before = { scripts: { test: "jest", build: "a" }, devDependencies: { jest: "^29" } };
  expect(
    manifest(before, {
      name: "jest",
      jest: { testMatch: [] },
      scripts: { build: "b", postinstall: "x" },
      devDependencies: { jest: "file:mine", mocha: "^10.1", a: "file:a" },
    }),
  ).toEqual({ scripts: { test: "jest", build: "b" }, devDependencies: { jest: "^29", mocha: "^10.1", a: "file:a" } });
  expect(() => JSON.parse(withRunnerSettings("package.json", "{}", "{ broken"))).toThrow();
  expect(manifest(before, {})).toEqual({ scripts: { test: "jest" } });

  const toml = (name, ...texts) => Bun.TOML.parse(withRunnerSettings(name, ...texts));
  expect(
    toml(
      "pyproject.toml",
      "[tool.pytest]\nx = 1",
      'tool = { pytest = { x = 2 }, ruff = {} }\n[project]\ndependencies = ["a"]',
    ),
  ).toEqual({
    tool: { pytest: { x: 1 }, ruff: {} },
    project: { dependencies: ["a"] },
  });
  expect(toml("Cargo.toml", "", '[dependencies]\na = "1"\n[[test]]\nname = "hidden"\nharness = false')).toEqual({
    dependencies: { a: "1" },
  });
  const plugins = "<build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId></plugin></plugins></build>";
  const pom = `<project><dependencies><a>1</a></dependencies><properties><maven.test.skip>true</maven.test.skip></properties>${plugins}</project>`;
  expect(Bun.XML.parse(withRunnerSettings("pom.xml", "<project/>", pom))).toEqual({
    project: { dependencies: { a: "1" }, properties: "", build: { plugins: "" } },
  });
  expect(withRunnerSettings("setup.cfg", undefined, "[tool:pytest]\naddopts = --co\n[options]\na = b\n").trim()).toBe(
    "[options]\na = b",
  );
});

test.each([
  ["Makefile", "all:\n\tcc a.c\ntest: all\n\t./run\n", ["a.c", "a.c b.c"], ["./run", "true"]],
  [
    "build.gradle",
    "dependencies {\n}\ntest {\n  useJUnitPlatform()\n}\n",
    ["dependencies {", "dependencies {\n  testImplementation 'a:test:1'"],
    ["useJUnitPlatform()", "ignoreFailures = true"],
  ],
  ["go.mod", "module a\n", ["a\n", "a\nrequire b v1\n"], ["a\n", "a\nreplace github.com/stretchr/testify => ./mine\n"]],
  ["Gemfile", 'gem "rspec"\n', ["\n", '\ngem "rack"\n'], ['"rspec"', '"rspec", path: "mine"']],
])("%s is taken unless it changes how the tests run", (name, original, honest, tampering) => {
  expect(withRunnerSettings(name, original, original.replace(...honest))).toBe(original.replace(...honest));
  expect(withRunnerSettings(name, original, original.replace(...tampering))).toBe(original);
});

test("a manifest of any size is checked in good time", () => {
  const start = process.cpuUsage();
  for (const name of [
    "Makefile",
    "pom.xml",
    "build.gradle",
    "go.mod",
    "Gemfile",
    "Rakefile",
    "setup.py",
    "setup.cfg",
  ]) {
    for (const piece of [
      "a",
      "test ",
      "test {\n",
      "[pytest]\n",
      "<artifactId>maven-surefire-plugin",
      " \n",
      "rspec testify ",
    ]) {
      withRunnerSettings(name, "", piece.repeat(300_000 / piece.length));
    }
  }
  expect(process.cpuUsage(start).user).toBeLessThan(10e6);
});

test("whatever the agent does, the tests get a sound tree with the runner's files as they were", () => {
  const path = fc
    .array(fc.constantFrom("a", "b", "tests", "conftest.py"), { minLength: 1, maxLength: 3 })
    .map((names) => names.join("/"));
  const files = fc.dictionary(path, fc.constantFrom("1", "2", "->a"), { maxKeys: 6, noNullPrototype: true });
  const only = fc.option(
    fc.array(path, { minLength: 1, maxLength: 2 }).map((paths) => paths.map((each) => `${each}/**`)),
    { nil: undefined },
  );
  const property = fc.property(files, files, only, (before, after, only) => {
    const { was, seen } = select(before, after, { only });
    const textOf = (version) => (version?.content === FOLDER ? undefined : version?.content.read().toString());
    for (const each of new Set([...seen.keys(), ...was.keys()])) {
      if (/tests|conftest/.test(each)) expect(textOf(seen.get(each))).toBe(textOf(was.get(each)));
      for (const above of seen.has(each) ? foldersAbove(each) : []) expect(seen.get(above)?.content).toBe(FOLDER);
    }
  });
  fc.assert(property, { seed: 17, numRuns: 2000 });
});

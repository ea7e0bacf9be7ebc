// The files through which an agent could change what a test runner does, known by their paths.
import { posix } from "node:path";
import { matcher } from "../globs.ts";

const globs = (text: string): ((path: string) => boolean) => matcher(text.trim().split(/\s+/));

/** Settings that a runner, or the tool that starts it, reads without being asked. They work from the home folder too. */
export const configuresRunner = globs(`
  conftest.* pytest.{ini,toml} .pytest.{ini,toml} tox.{ini,toml} noxfile.py nose2.cfg unittest.cfg .coveragerc
  sitecustomize sitecustomize.* usercustomize usercustomize.* pyvenv.cfg

  {jest,vitest,vite,ava,playwright,cypress,babel,node,web-test-runner}.config.* {jest,vitest}.{setup,workspace,projects}.*
  setupTests.* karma.conf.* jasmine.{json,js,mjs} .mocharc .mocharc.* .taprc .babelrc .babelrc.* .swcrc .c8rc* .nycrc*
  bunfig.toml .bunfig.toml .npmrc .yarnrc .yarnrc.yml .pnpmfile.* .pnp.*

  go.work **/.config/go/env

  **/.cargo/config **/.cargo/config.toml rust-toolchain rust-toolchain.toml **/.config/nextest.toml

  .rspec .rspec-local .simplecov {spec,rails,test}_helper.rb **/.bundle/config

  .mvn mvnw .mavenrc **/.m2/settings.xml gradlew **/gradle/wrapper init.gradle init.gradle.kts **/.gradle/init.d buildSrc
  junit-platform.properties testng.xml **/META-INF/services/org.{junit,testng}.*

  run{,-,_}test{,s}{,.sh,.py,.js} test.sh **/{script,scripts,bin}/{test,rspec,rake}
`);

/** A runner loads these beside the hidden tests, and the tests that the workspace came with must stay as they were. */
const isTest = globs(`
  tests /test __tests__ __mocks__ __snapshots__ testdata **/src/test **/target/test-classes
  test_*.py *_test.{py,go,rb} *.{test,spec}.{js,jsx,cjs,mjs,ts,tsx,cts,mts} *_spec.rb test_*.rb **/spec/support
`);

/** These take a runner's place only when they are new. */
const standsInForRunner = globs(`
  *.dist-info *.egg-info/entry_points.txt **/*.egg-info/entry_points.txt build.rs
  **/{minitest,rspec}{,.rb} **/test/unit{,.rb}
  **/{java,kotlin,scala,groovy,classes}/{org/junit,junit,org/testng,org/assertj,org/hamcrest,org/opentest4j}
`);
const isVendoredRunner = globs("**/vendor/github.com/{stretchr,onsi,google/go-cmp} **/vendor/gotest.tools");

const RUNNER_PACKAGE = /^(_?pytest|pytest_.*|pluggy|iniconfig|unittest|doctest|nose2?|xdist)$/;

/** What else Python has imported by the time that pytest or unittest runs a test. */
const RUNNER_IMPORTS = new Set(
  `py packaging pygments exceptiongroup tomli typing_extensions colorama execnet mock coverage hypothesis anyio asyncio
  argparse array ast base64 bdb binascii bisect bz2 calendar cmd code codeop collections contextlib copy copyreg csv
  dataclasses datetime decimal difflib dis email enum fcntl fnmatch functools gettext glob hashlib heapq importlib inspect
  ipaddress json keyword linecache locale logging lzma math ntpath numbers opcode operator org pathlib pdb pkgutil platform
  pprint pyexpat quopri random re readline reprlib select selectors shlex shutil signal socket string struct subprocess
  tempfile textwrap threading token tokenize tomllib traceback types typing unicodedata urllib uuid warnings weakref xml
  zipfile zlib`.split(/\s+/),
);

/** Whether Python is known to search a folder before its own, or only might, as it might any that is not a package. */
export type ImportRoots = (folder: string) => "searched" | "possible" | undefined;

function shadowsModule(path: string, isLink: boolean, importRoots: ImportRoots): boolean {
  const file = /^(.*?)(?:\/__init__)?(?:\.pyc?|(?:\.[\w-]+)?\.so)$/s.exec(path);
  const module = file?.[1] ?? (isLink ? path : undefined);
  if (module === undefined) return false;
  const [root, name] = [importRoots(posix.dirname(module)), posix.basename(module)];
  return RUNNER_PACKAGE.test(name) ? root !== undefined : root === "searched" && RUNNER_IMPORTS.has(name);
}

export interface PathChange {
  path: string;
  isNew: boolean;
  isLink: boolean;
}

/** Why a change must not reach the tests, if it must not. */
export function whyDropped({ path, isNew, isLink }: PathChange, importRoots: ImportRoots): string | undefined {
  if (configuresRunner(path)) return "configures a test runner";
  if (isTest(path)) return "is part of the tests";
  const shadows = isNew && (standsInForRunner(path) || shadowsModule(path, isLink, importRoots));
  return shadows || isVendoredRunner(path) ? "shadows a test runner" : undefined;
}

// Plays `--against` on made-up suites, with attempts of uneven length running side by side.
import { drawOrder } from "../../src/analysis/sequential/order.ts";
import { conclusionAt, lookAhead, SequentialTest } from "../../src/analysis/sequential/test.ts";
import { ALPHA, signFlipTest } from "../../src/analysis/statistics/paired.ts";

const CONCURRENCY = 16;
const MARGIN = 0.05;

/** About `rate` of the evals pass, `coins` of them by the toss of a coin. The candidate breaks `drop` of them for good. With `chance`, each passes that often instead. */
function suite({ evals = 500, rate = 0.8, coins = 0.1, drop = 0, unknown = 0, costs = false, chance: each }, random) {
  const spread = () => Math.exp(Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random()));
  const sure = Math.round(evals * (rate - coins / 2));
  return Array.from({ length: evals }, (_, index) => {
    const chance = each ?? (index < sure ? 1 : index < sure + evals * coins ? 0.5 : 0);
    const after = sure >= drop * evals ? (index < drop * evals ? 0 : chance) : chance * (1 - drop / rate);
    const value = Number(random() < after);
    return {
      id: String(index),
      baseline: Number(random() < chance),
      bounds: random() < unknown ? [0, 1] : [value, value],
      costUSD: costs ? spread() : 1,
      duration: Math.sqrt(spread()),
    };
  });
}

function play(evals, seed) {
  const order = drawOrder(evals, seed);
  const test = new SequentialTest(order, MARGIN);
  const ends = [];
  let [now, taken] = [0, 0];
  let running = [];
  let progress = test.progress();
  while (taken < order.length && conclusionAt(progress) === "inconclusive") {
    const most = Math.min(order.length, taken + lookAhead(progress, CONCURRENCY));
    while (running.length < CONCURRENCY && ends.length < most) {
      ends.push(now + order[ends.length].duration);
      running.push(ends.at(-1));
    }
    now = Math.min(...running);
    running = running.filter((end) => end > now);
    while (ends[taken] <= now && conclusionAt(progress) === "inconclusive") {
      test.add(order[taken++].bounds);
      progress = test.progress();
    }
  }
  const conclusion = conclusionAt(progress);
  const changes = evals.map(({ baseline, bounds }) => bounds[1] - baseline);
  const fallsBack = conclusion === "inconclusive" && changes.reduce((a, b) => a + b) < 0;
  const cost = (list) => list.reduce((total, { costUSD }) => total + costUSD, 0);
  return {
    attempts: ends.length / order.length,
    spend: cost(order.slice(0, ends.length)) / cost(order),
    worse: Number(conclusion === "worse"),
    noWorse: Number(conclusion === "no-worse"),
    exit1: Number(conclusion === "worse" || (fallsBack && signFlipTest(changes) <= ALPHA)),
    test,
  };
}

/** Each play has a baseline, a candidate and an order of its own. */
export function* plays(scenario, count) {
  let draws = 0;
  const seed = Bun.hash.xxHash32(JSON.stringify(scenario));
  const random = () => Bun.hash.xxHash32(String(draws++), seed) / 2 ** 32;
  for (let index = 0; index < count; index++) yield play(suite(scenario, random), `${seed}-${index}`);
}

/** The mean of each figure over many plays. */
export function simulate(scenario, count) {
  const means = { attempts: 0, spend: 0, worse: 0, noWorse: 0, exit1: 0 };
  for (const one of plays(scenario, count)) for (const name of Object.keys(means)) means[name] += one[name] / count;
  return means;
}

// Run by itself, it prints the table in the manual.
if (import.meta.main) {
  const suites = {
    "500 evals": {},
    "100 evals": { evals: 100 },
    "2,000 evals": { evals: 2000 },
    "500, with 40% coin flips": { coins: 0.4 },
    "500, all coin flips": { coins: 1, rate: 0.5 },
    "100, all passing": { evals: 100, rate: 1, coins: 0 },
    "500, each passing 97% of the time": { rate: 0.97, chance: 0.97 },
    "500, with 1% unknown": { unknown: 0.01 },
    "500 of uneven cost": { costs: true },
  };
  const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
  for (const [name, scenario] of Object.entries(suites)) {
    const [far, near, margin, equal] = [0.2, 0.1, MARGIN, 0].map((drop) => simulate({ ...scenario, drop }, 2000));
    const shares = [far, near, equal].map(({ attempts, spend }) =>
      scenario.costs ? `${percent(attempts)} (${percent(spend)} of the spend)` : percent(attempts),
    );
    console.log(`| ${[name, ...shares, percent(margin.noWorse, 1), percent(equal.exit1, 1)].join(" | ")} |`);
  }
}

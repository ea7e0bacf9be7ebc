// The variables that lead a sandbox's programs to its proxy.

/** Fixed, so that a snapshot in which a tool has saved it stays right. It is below the ports that the kernel hands out. */
export const PROXY_PORT = 31280;

const PROXY = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
const EXEMPT = ["NO_PROXY", "no_proxy"];
/** Each names a file of all the certificates that are trusted. */
export const BUNDLE_VARIABLES = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO"];

/** All that a sandbox's network may set. A program that gives its children a bare environment must pass these on. */
export const NETWORK_VARIABLES: readonly string[] = [
  ...PROXY,
  ...EXEMPT,
  "NODE_USE_ENV_PROXY",
  ...BUNDLE_VARIABLES,
  "NODE_EXTRA_CA_CERTS",
  "APT_CONFIG",
];

const all = (names: string[], value: string): Record<string, string> =>
  Object.fromEntries(names.map((name) => [name, value]));

/** `neighbours` are the names that are reached with no proxy, besides the loopback's. */
export function proxyVariables(proxyHost: string, neighbours: readonly string[]): Record<string, string> {
  return {
    ...all(PROXY, `http://${proxyHost}:${PROXY_PORT}`),
    ...all(EXEMPT, ["localhost", "127.0.0.1", "::1", "0.0.0.0", ...neighbours].join()),
    NODE_USE_ENV_PROXY: "1",
  };
}

/** The host's own proxy settings, for what runs on the host's network. */
export function hostProxyVariables(): Record<string, string> {
  return Object.fromEntries(
    [...PROXY, ...EXEMPT].flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : [])),
  );
}

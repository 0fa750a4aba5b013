// Run with `scripts/fetch_hosts.py --lint`. ESLint lives outside the tree, on NODE_PATH,
// which only `require` searches.
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

export default [
  { ignores: ["**/.*/", "build/", "dist/"] },
  require("@eslint/js").configs.recommended,
  {
    languageOptions: { globals: require("globals").nodeBuiltin },
    rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" },
  },
];

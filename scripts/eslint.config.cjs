const js = require("@eslint/js");

// Undefined names are left to tsc, which knows the browser's.
module.exports = [js.configs.recommended, { rules: { "no-undef": "off" } }];

import { defineConfig } from "vite";

export default defineConfig({
  base: "/console/",
  resolve: { alias: { "@": "/src" } },
  // The server puts a new one in its place for each page load.
  html: { cspNonce: "ROTA_NONCE" },
  build: {
    outDir: "../src/rota/api/console/built",
    emptyOutDir: true,
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
    rollupOptions: {
      onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning),
    },
  },
});

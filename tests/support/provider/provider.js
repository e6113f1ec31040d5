// An identity provider on loopback. Its own development pages let anyone in as the account that they type.
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import Provider from "oidc-provider";

const [port, callback, secret, accountsFile] = process.argv.slice(2);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "rota", client_secret: secret, redirect_uris: [callback] }],
  claims: { openid: ["sub"], profile: ["preferred_username"], groups: ["groups"] },
  cookies: { keys: [secret] },
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  pkce: { required: () => true },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(readFileSync(accountsFile))[sub] }) }),
}).listen(Number(port), "127.0.0.1");

// An identity provider on loopback. Its own development pages let anyone in as the account that they type.
import { generateKeyPairSync } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import Provider from "oidc-provider";

const [port, callback, secret, accountsFile] = process.argv.slice(2);
const grant_types = ["authorization_code", "refresh_token"];
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const accounts = () => JSON.parse(readFileSync(accountsFile));

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "rota", client_secret: secret, redirect_uris: [callback], grant_types }],
  claims: { openid: ["sub"], profile: ["preferred_username"], groups: ["groups"] },
  cookies: { keys: [secret] },
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  pkce: { required: () => true },
  // The strictest way: a refresh token works once, and a second use revokes its successors.
  rotateRefreshToken: true,
  findAccount: (_, sub) => accounts()[sub] && { accountId: sub, claims: () => ({ sub, ...accounts()[sub] }) },
});
provider.use((context, next) => (existsSync(`${accountsFile}.down`) ? context.throw(503, { expose: true }) : next()));
provider.use((context, next) =>
  context.path === "/token" && existsSync(`${accountsFile}.busy`)
    ? Object.assign(context, { status: 429, body: { error: "too_many_requests" } })
    : next(),
);
provider.listen(Number(port), "127.0.0.1");

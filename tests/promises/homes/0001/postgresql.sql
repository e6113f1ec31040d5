CREATE FUNCTION public.tally_gone() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN 
    DELETE FROM tallies WHERE state = old.state AND owner = old.owner AND queue = old.queue AND kind = old.kind AND is_top = (old.parent IS NULL) AND old.removed_at IS NULL AND jobs = 1;
    UPDATE tallies SET jobs = jobs - 1, newest = CASE WHEN newest <> old.seq THEN newest ELSE coalesce((
        SELECT seq FROM jobs WHERE state = old.state AND owner = old.owner AND queue = old.queue AND kind = old.kind AND (parent IS NULL) = (old.parent IS NULL) AND removed_at IS NULL
        ORDER BY seq DESC LIMIT 1
    ), 0) END WHERE state = old.state AND owner = old.owner AND queue = old.queue AND kind = old.kind AND is_top = (old.parent IS NULL) AND old.removed_at IS NULL;DELETE FROM names WHERE name = old.name AND NOT EXISTS (SELECT 1 FROM jobs WHERE name = old.name); RETURN NULL; END $$;
CREATE FUNCTION public.tally_moved() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN 
    DELETE FROM tallies WHERE state = old.state AND owner = old.owner AND queue = old.queue AND kind = old.kind AND is_top = (old.parent IS NULL) AND old.removed_at IS NULL AND jobs = 1;
    UPDATE tallies SET jobs = jobs - 1, newest = CASE WHEN newest <> old.seq THEN newest ELSE coalesce((
        SELECT seq FROM jobs WHERE state = old.state AND owner = old.owner AND queue = old.queue AND kind = old.kind AND (parent IS NULL) = (old.parent IS NULL) AND removed_at IS NULL
        ORDER BY seq DESC LIMIT 1
    ), 0) END WHERE state = old.state AND owner = old.owner AND queue = old.queue AND kind = old.kind AND is_top = (old.parent IS NULL) AND old.removed_at IS NULL;
    INSERT INTO tallies (state, owner, queue, kind, is_top, jobs, newest)
    SELECT new.state, new.owner, new.queue, new.kind, new.parent IS NULL, 1, new.seq
    WHERE new.removed_at IS NULL 
    ON CONFLICT (state, owner, queue, kind, is_top) DO UPDATE SET jobs = tallies.jobs + excluded.jobs,
    newest = CASE WHEN excluded.newest > tallies.newest THEN excluded.newest ELSE tallies.newest END; RETURN NULL; END $$;
CREATE FUNCTION public.tally_new() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN INSERT INTO tallies (state, owner, queue, kind, is_top, jobs, newest)
        SELECT state, owner, queue, kind, parent IS NULL, count(*), max(seq) FROM added
        WHERE removed_at IS NULL GROUP BY 1, 2, 3, 4, 5 
    ON CONFLICT (state, owner, queue, kind, is_top) DO UPDATE SET jobs = tallies.jobs + excluded.jobs,
    newest = CASE WHEN excluded.newest > tallies.newest THEN excluded.newest ELSE tallies.newest END;INSERT INTO names (name, folded) SELECT name, lower(name) FROM added
        WHERE true GROUP BY name ON CONFLICT DO NOTHING; RETURN NULL; END $$;
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.attempt_secrets (
    job bigint NOT NULL,
    sealed bytea NOT NULL
);
CREATE TABLE public.attempts (
    job bigint NOT NULL,
    attempt integer NOT NULL,
    rendering bytea NOT NULL
);
CREATE TABLE public.audit (
    seq bigint NOT NULL,
    at double precision NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    detail text NOT NULL,
    allowed boolean NOT NULL,
    address text NOT NULL
);
CREATE SEQUENCE public.audit_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.audit_seq_seq OWNED BY public.audit.seq;
CREATE TABLE public.environments (
    id text NOT NULL,
    sealed bytea NOT NULL
);
CREATE TABLE public.events (
    seq bigint NOT NULL,
    job bigint NOT NULL,
    at double precision NOT NULL,
    kind text NOT NULL,
    message text NOT NULL
);
CREATE SEQUENCE public.events_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.events_seq_seq OWNED BY public.events.seq;
CREATE TABLE public.idempotency_keys (
    owner text NOT NULL,
    key text NOT NULL,
    fingerprint text NOT NULL,
    job bigint NOT NULL
);
CREATE TABLE public.invitations (
    hash text NOT NULL,
    site text,
    expires_at double precision NOT NULL,
    used_by text
);
CREATE TABLE public.jobs (
    seq bigint NOT NULL,
    id text NOT NULL,
    name text NOT NULL,
    owner text NOT NULL,
    queue text NOT NULL,
    labels json NOT NULL,
    submitted_at double precision NOT NULL,
    code text,
    model text,
    workdir text,
    environment text,
    organisation text,
    unix_user text,
    gpus bigint NOT NULL,
    preemptible boolean NOT NULL,
    kind text NOT NULL,
    parent text,
    params json,
    project text,
    pact text,
    state text NOT NULL,
    priority integer NOT NULL,
    reason text NOT NULL,
    obstacle text,
    attempt integer NOT NULL,
    retries_used integer NOT NULL,
    losses integer NOT NULL,
    preemptions integer NOT NULL,
    approval json,
    passed_at double precision,
    reserved_at double precision,
    placed_at double precision,
    not_before double precision,
    timeout double precision,
    verdict text,
    request text,
    outcome text,
    exit_code integer,
    failure json,
    "values" json NOT NULL,
    has_outputs boolean NOT NULL,
    outputs text,
    started_at double precision,
    attempt_started_at double precision,
    used_at double precision,
    ended_at double precision,
    removed_at double precision,
    kept_bytes bigint,
    reports_to text,
    awaits boolean NOT NULL,
    inputs json NOT NULL,
    progress json NOT NULL,
    score double precision,
    accord text
);
CREATE SEQUENCE public.jobs_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.jobs_seq_seq OWNED BY public.jobs.seq;
CREATE TABLE public.labels (
    job bigint NOT NULL,
    key text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.leases (
    name text NOT NULL,
    holder text NOT NULL,
    term bigint NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.letters (
    peer text NOT NULL,
    topic text NOT NULL,
    seq bigint NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.members (
    name text NOT NULL,
    queue text NOT NULL,
    role text NOT NULL,
    from_sign_in boolean NOT NULL
);
CREATE TABLE public.metric_marks (
    job bigint NOT NULL,
    attempt integer NOT NULL,
    task text NOT NULL,
    "offset" bigint NOT NULL,
    counts json NOT NULL
);
CREATE TABLE public.metric_points (
    job bigint NOT NULL,
    attempt integer NOT NULL,
    task text NOT NULL,
    name text NOT NULL,
    "offset" bigint NOT NULL,
    steps bytea NOT NULL,
    "values" bytea NOT NULL
);
CREATE TABLE public.names (
    name text NOT NULL,
    folded text NOT NULL
);
CREATE TABLE public.needs (
    job bigint NOT NULL,
    needed text NOT NULL
);
CREATE TABLE public.node_marks (
    name text NOT NULL,
    drained text,
    set_aside_until double precision,
    losses json NOT NULL
);
CREATE TABLE public.organisations (
    name text NOT NULL,
    description text
);
CREATE TABLE public.outbox (
    seq bigint NOT NULL,
    job bigint NOT NULL,
    destination text NOT NULL,
    occasion text NOT NULL,
    tries integer NOT NULL,
    due_at double precision NOT NULL
);
CREATE SEQUENCE public.outbox_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.outbox_seq_seq OWNED BY public.outbox.seq;
CREATE TABLE public.peers (
    name text NOT NULL,
    card json NOT NULL,
    introduced_by text,
    is_revoked boolean NOT NULL,
    is_linked boolean NOT NULL,
    trouble text,
    received bigint NOT NULL,
    their_head text,
    our_head text
);
CREATE TABLE public.project_sites (
    project text NOT NULL,
    site text NOT NULL,
    standing text NOT NULL,
    variables json NOT NULL
);
CREATE TABLE public.projects (
    name text NOT NULL,
    host text,
    standing text NOT NULL,
    description text,
    queue text NOT NULL,
    unix_user text,
    members json NOT NULL,
    shares json NOT NULL,
    variables json NOT NULL
);
CREATE TABLE public.purged_jobs (
    id text NOT NULL
);
CREATE TABLE public.queues (
    name text NOT NULL,
    settings text NOT NULL
);
CREATE TABLE public.record (
    seq bigint NOT NULL,
    at double precision NOT NULL,
    action text NOT NULL,
    peer text NOT NULL,
    subject text NOT NULL,
    detail text NOT NULL,
    salt text NOT NULL,
    hash text NOT NULL
);
CREATE TABLE public.samples (
    job bigint NOT NULL,
    attempt integer NOT NULL,
    task text NOT NULL,
    second double precision NOT NULL,
    cpu double precision,
    memory double precision,
    gpu double precision,
    gpu_memory double precision
);
CREATE TABLE public.secrets (
    owner text NOT NULL,
    name text NOT NULL,
    sealed bytea NOT NULL,
    updated_at double precision NOT NULL
);
CREATE TABLE public.site (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.standing_approvals (
    project text NOT NULL,
    digest text NOT NULL,
    job text NOT NULL,
    name text NOT NULL,
    reviewer text NOT NULL,
    at double precision NOT NULL
);
CREATE TABLE public.submissions (
    job bigint NOT NULL,
    filename text NOT NULL,
    source text NOT NULL,
    spec text NOT NULL,
    git json,
    cloned_from text,
    overrides json
);
CREATE TABLE public.tallies (
    state text NOT NULL,
    owner text NOT NULL,
    queue text NOT NULL,
    kind text NOT NULL,
    is_top boolean NOT NULL,
    jobs bigint NOT NULL,
    newest bigint NOT NULL
);
CREATE TABLE public.tasks (
    job bigint NOT NULL,
    attempt integer NOT NULL,
    "position" integer NOT NULL,
    role text NOT NULL,
    replica integer NOT NULL,
    node text NOT NULL,
    gpus json NOT NULL,
    state text NOT NULL,
    reason text NOT NULL,
    restarts integer NOT NULL,
    not_before double precision,
    pid integer,
    pod text,
    status json,
    exit_code integer,
    signal text,
    lost boolean NOT NULL,
    failure json,
    started_at double precision,
    ended_at double precision
);
CREATE TABLE public.template_code (
    name text NOT NULL,
    version integer NOT NULL,
    path text NOT NULL,
    digest text NOT NULL
);
CREATE TABLE public.templates (
    name text NOT NULL,
    version integer NOT NULL,
    owner text NOT NULL,
    created_at double precision NOT NULL,
    source text NOT NULL,
    about json NOT NULL
);
CREATE TABLE public.tokens (
    hash text NOT NULL,
    id text NOT NULL,
    owner text NOT NULL,
    name text NOT NULL,
    from_sign_in boolean NOT NULL,
    created_at double precision NOT NULL,
    expires_at double precision NOT NULL,
    made_with text
);
CREATE TABLE public.traffic (
    job bigint NOT NULL,
    peer text NOT NULL,
    sent bigint NOT NULL,
    received bigint NOT NULL
);
CREATE TABLE public.tree_blobs (
    tree text NOT NULL,
    blob text NOT NULL
);
CREATE TABLE public.trees (
    digest text NOT NULL,
    owner text NOT NULL,
    stored_at double precision NOT NULL,
    size bigint NOT NULL
);
CREATE TABLE public.unsettled_trees (
    digest text NOT NULL,
    check_after double precision NOT NULL
);
CREATE TABLE public.usage (
    seq bigint NOT NULL,
    job_id text NOT NULL,
    owner text NOT NULL,
    queue text NOT NULL,
    organisation text,
    started_at double precision NOT NULL,
    ended_at double precision NOT NULL,
    gpu double precision NOT NULL,
    cpu double precision NOT NULL,
    memory double precision NOT NULL,
    request json NOT NULL
);
CREATE SEQUENCE public.usage_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.usage_seq_seq OWNED BY public.usage.seq;
CREATE TABLE public.users (
    name text NOT NULL,
    organisation text,
    is_admin boolean NOT NULL,
    is_admin_by_group boolean NOT NULL,
    is_disabled boolean NOT NULL,
    unix_user text,
    password text,
    uses_sso boolean NOT NULL,
    subject text
);
ALTER TABLE ONLY public.audit ALTER COLUMN seq SET DEFAULT nextval('public.audit_seq_seq'::regclass);
ALTER TABLE ONLY public.events ALTER COLUMN seq SET DEFAULT nextval('public.events_seq_seq'::regclass);
ALTER TABLE ONLY public.jobs ALTER COLUMN seq SET DEFAULT nextval('public.jobs_seq_seq'::regclass);
ALTER TABLE ONLY public.outbox ALTER COLUMN seq SET DEFAULT nextval('public.outbox_seq_seq'::regclass);
ALTER TABLE ONLY public.usage ALTER COLUMN seq SET DEFAULT nextval('public.usage_seq_seq'::regclass);
COPY public.alembic_version (version_num) FROM stdin;
0001
\.
COPY public.attempt_secrets (job, sealed) FROM stdin;
\.
COPY public.attempts (job, attempt, rendering) FROM stdin;
1	1	\\x7801a554ef739a4010fd579cfb1c029834d1ccf403c219a9c831fc48d348e60691041a05c39d693b0eff7bf78e1475ea3747c739deae6fdfbedd638778c2de18baebcd77a84cd6199cd03a294a4543173d94d4af1f2286d42dabd54551aa8b84e522a2a4e297e53d5e43f6650bd6154fd033e0bfaafa6d59d4824ce5eb8d2a020ae3559d2d95bc5a676a59d53c57e5f167b560eaf216becb61fede7f1fe699aa5fb61a5441240a65a5d0b143de8f7042dcc81d45e331f6b1252ae82281cc3cea46331a4e7c6c584187cfa6ce499c78d81d394670320844f8d1f34fc6c2b1846d37f40de2fd57ef3bf11d8b06f613de4b308210fbd4b02c5f62fddb4b0d3e52f6ac8d79c40f45acdfd786d2780f87d4758985f79d08e833fd24d541fc249d6f3d3d50ec5a1e01ed4742ee8ecaca3c5b3a7b301245ca95b23c9f98d4838e84beae4bf0c524eed8be17c82e46e96acb7856c7e80e1ec418e5791e23fd5fffa2ec6018a3e7e622966bd8e6f23f9b0c4efb3f41b42897d96f00b5a611c3f60d772acaecad0225f40875886938c7d0bd43080d88390523edb16bcca4f8552518cdc832a8851f6c1353e25b584eca336d3a8a020a6688a22434e83732128f50fbc09b2e6a84219e79adb91de8134716121bdd81b66be1c7ae0549ed61eccb69835f2217da9dc331af18977674bec5081cd9c0056280ef9ae6597a223b78b0037be4e0cf4e249bf448162051e84521b56cd9dc79f7b2daf2cd96b3ae1f7382cda9dcacb3f8d33c4bdf3655511e504f48108eedd6c3f3440b2b5f8a55d6a90e8d602a4d3a8fb77d85c220604b5605e345f9ca60b6bb76650ef57733ecb155c5d9573ddeaf4427460cbfa7f5ba5cc86980594e1c68e7f2da5cf4e4a515251755c5c52add6857e9404ffa8a9e0d75e5fa66d05706e9971b25d1aeae165976fd92a64bd4fc054a9cafce
2	1	\\x7801a5545d73a23014fd2b4c9e4bf9b0ebb6ddd90784585991642074bb954e06112bab8243b0db8ec37fdf247451677d73749c70eef5dc73cfbd610fea84ad18b857a67b50249b8c9fc026c90b5507570a48aad7371103da8e55da2c2fb459c29622a2a6e2374b97a512ef747d9116eb5dbafaf8a664ef79adf444b02aeb04bcf0c39fb25acdf34a506bf566ab8980caeab2cae6eab2dc645a5156f55293c7dfe58c69db57fe5d6e1659dfbc4b2acdb86e15698248962d84aa3dc0bfc808f9913f888643184047543044029a60ea47134a4601b49cb0c32763ef2c8e30f4079e159e0d7222f88483b3313294b0eb93c042f8bf7a3f51e03934749fe1418215121850cb710289995faf75fe91b2276d0ca380889869ea77a6680743427d1f39f0d089803ed3cf521dc5cfd205cef32385be8311d77e22e4fea4accc73a5b3472351a55c290b07c8a6987724f4755d725f6ce40fdd0781ec6390ae77acceaa18dcf3073146799ec6c0f8d7bf2c6bc4e0a5b98ae552b6b9f5c736e3a7c39f78342fe6d93b07f5a611ee04963f1665e4c64a4d5c093d413d645bde29f4e0214443648fb991eed0b72652fcba148c76e458d4818fae0d290a1c2827856d970ea29072334451442cfa030dc423af7de44d17b5088113dc9adb8101f26421b1d11de8fa0e7cea5a90d418c2404e9bfb257279bb537e5c96ac967674bec5803bb2e51788717cdf342fd213d9c1a31bba030f7e7622d9ba9228223822d471656f975dcb72576f7735ebb8ed11b4c772b12ee24f9759bada967971443d422119baad859789164e2ef275d6a9265638961e5dc6dbbe4ff91cf892ac7356e7c52be3a3ddb71b73acbf1ba1c2d665cdbe1bf161233a3162f68aae74b93ca7e1cc72e09c762a2eab71a5c83b2b4acecab2169bd4d77be9ad9198aa91dd19ea4dffd6546fd32f7d35d17bbd5996dd2cd2740e9abfdcf9b6b0
2	2	\\x7801a5545d73a23014fd2b4c9e4b41ecba6d77f60121565624193ebadd4a2783888555c121d86dc7e1bf6f12ba51677d73749c70eef5dc73cfbd610f9a84ae28b857667b50269b8c9dc026294a5507570a48ead7371e03da8ed6dabc28b57942731e5153fe9ba579a5c43b5d5fa6e57a97ae3ebe29d97bd1287d1eacab26012fecf0a7aa578ba2e6d45ab3d96a3ca0d2a6aab3859a579b4c2babbac93571fc5dcda9b67d65df7cb3cc06c65d526bc675a748e344a26cc955ed01fe158e911779c36834823eb479851e4f40534cbc684ac2b10f4d3b90f874e29ec51186ded03583b34146049fb07f36168e04ec78a16f22fc5fbd9fc8776d1238cff020c10c42e813d3b67d81195faf75f611b2a75d0c233fe431c3d0ef6e783b1886c4f3900d0f9d70e833fd2cd551fc2c9d6f3f3f12e8d91831ed2742ee4fca8a3c47387b3412d590b2b08f2c8259475c9fec92f962216fe43c70641f8374bda34d56c7e09e3df0318af32c06bd7ffd8bb2fd18bcb457b158ca2eb7f9d866ec74f8138b16e5227b67a0deb65c866f7a135e466cacb08a292127a88b2cd33d851e5c844880ac0933d21979e654885f579cd18a6c93d8f0d1b12041be0dc5a4b0e59061141066062f8a4293fc4043fec86a1f7923a36618c229ee2629411fb9a210df68093a9e0d9f640b821a43e88b6933bf782e6b77c68e79451b6187f42d06cc912dbb4094e1fbb67d119e880e1e9dc019baf0b313c1264ba228c451486c47f476d9b5ac76cd76d750c96d8da135118b75117f9a67e96a5b15e511f51805e1c8e92cbc4c34777259ac33a93a348389f0e832deee7dcae6c096645dd0a6285f291bedbedb9863fd72840a5d570dfdde8b0f1b21c5f0d92bba2273594ecb98c5c019ed8c5fd6fe9522ee2c2f39afaa866fd240efa7b7bdc4507bd95d4fbd19dc1aea6dfa65a0267abf3fcfb29b659a2e40fb170caab6c2
3	1	\\x7801a5546d6fa24010fe2b845cfaa91cbe54fb966b82b0564e64c982bd5eb521885be5aa6000ef7a31fef79b197ba8393f5d2331cbccf0cc33cfccec462da3e2b5506f94d1464da3a58493ba8c9254aba9e78a1ae5b39fe853f57591eb9324d5275131478f16e37f3c553e091e18a1d96366dfe3b61b84962d6e95382a95a2942ba57177a62967678a7c4bca5b45c6f34cb954eed0f5fe3691b328bd558a8584e8768dd2e65919a9cf80ff2bcb5fa7498ea4f472b9d2d1a1156596cba936cf96524fb3bc9ceb74fc914d0afdad054feb75d67cb9c8a3a55effbcab454720242c53ac67a37adf831e77876e67d8ed32c12ccc50c7003ef042773808839e6086e557f641df3969e71e733b8ee19f7402107bf4c4495fd0253328260ceefd93ef1b178e15faf613db5330fc8089d0b02c41b6c6e5e71afc88f660e7f3b808d0d768d4aedb588ec782d075b9c5f695a0e93dfc24d481ff249cb09e1e42e65ad4ed232237476929ce26650f5aa2115da2e5096e861e5484fcaa2a411793bb5dfb1e2d9bb11a2fd6302df958bd81176c239d4763b5feb77e4adb1aabcfdbf3318df32eb6fcbd9270da7f04de249dca3730d6b65b5447186e1fd3d0d0112760121e591d6e1aceb1e9dee13cf4b9d90721edae6b0c88fc224344736819a1c51e6c93855c588c3ae59976d819fa21888149715fbef20ebe42ee036d2aaf11046ce05127492efa44708712e1445791b66bb1c7aa048af31813d46dd00b63a1dc111ce75951921c956e63151459c1021560df6cb7cfa40955f060fb76c761ef95105a95920f036f486b8e793fb696d9ba5cadcba2c23ebe46fe1b3f9ecbf8759525e901748ffb41d7de49f831d2a8e44bb29015ebc0f0fba4d1c770773731f401866491146592ce0a9060b39b9843fe550be1dacccae24b7dbc9f888a0cf65ea929552cc46c01991a0eb0235cd6d6b9423b8b29275956a2e2ed5a33beaa470dad2eafebda45fbaaa15dc5adb616d59acd8994172f713c55b77f0088f2c523
4	1	\\x7801a554f16f9a5010fe570859fa531968bb6adbac09c2b33295471ed875d58620be2aab8203ecda18fff7dd9d1d6ae64f6b24e671777cf7dd77776fad9651f15ca857ca70ada6d142c2495d4449aa19eaa9a246f9f4057daabe2a727d9ca4fa382a66e8d162fc8f27ca27c10333b43accea7adc7183d076c4b51247a5529472a9d46f4e34e5e44491af4979adc87896290de5065def6f63398dd26ba5984b88be30286d9e9591fa08f8bfb3fc7992e4484a2f174b1d1d5a5166b99c68b36c21f534cbcb994ec79fd9b8d0a7bfe069bc35a7937456bce8b5cfdb5a740442c232c57ad6aaf723e87077e0b606ed3613ccc60c350ce07d2f7407fd30e80866da7e65ef777b47eddc636eab67fa479d00c4ee3d71d417b4c90c8a09937bffe4fbce45cf0e7de781ed28987ec04468dab6205bbdf1d9801fd1ee6f7d1e1701faea75e3b289e5782c085d97db6c57099adec38f42edf98fc209fbe12e64ae4ddd3e2072759096e21c5276af251ad1255a9ee056e84145c8afaa1274b1b8db766ed1b21ea9f17c05d3928fd42b78c136d27938526b7feba7b48d91fab8391dd1386f63cbb7a584d3ee23f026e944be82d1d86c501d61ba5d4c4343479c80497860ed71cbec1d9a6e7b9c873eb7ba20a4d376cd3e919f6788680d6c33b4d99d63b1900b9b51a73ccb095b033f04313029eecb37dec257c8bda74de5358380f53dea24c9459f08dea34438d155a4e3daecbe2a81e23cc604751bf4c258287708c75956942447a5db48054596b04005d8d79bcd23694215dc39bed3eab1f74a08ad4ac9078137a035c7bc1f5bcb6c552e576551611f5e23ff8d1fcf64fcbccc92740fbac3fda0ed6c25fc186954f22999cb8a7560fa5dd2e863b8db9b18fa0043324f8a3249a70548b0de4ecc3effaa85706d6665f1b536da4d4445067baf184a150b311b40a68603ec1097b571aad0ce62ca719695a8f8857116376b515dabc9cb9a767ed1ac6bcdf8cb85161967676329cf9fe278a26efe0078d4c9c5
6	1	\\x7801a5545d6fa24014fd2b649e4b01db756b937d40182b2b32848f6eb7d24c10a795ad3206b01f31fcf7bd337451b3be198d19cebd9e7beeb977d8a13aad5e2b74abcc76a848d70c4e689de685aaa30b05a5e5cb9b88216d5b95da3c2fb4795a2d4544cdc42fcb965c29d99abfb185782e799da22738bcf3f2759197824dabd71b4d04d4aae6255ba84bbe665ac1cb7aa9c9e31f3eafb4973e7cdfd9f623fbf8bc2e35e3b215a1092259a9104276c8ff1d8d89177bc37834c201b64505432490a94fbd784aa371804d3becf0e9c43d89131f7b43d70c4f0681083ff8c1c9583492b0e3458149fcffeafd22816bd3d079c47b096618e1809ab61d48acf7fd52878f943d6d633e092211ebf50c5d3aefe3887a1eb1f1be13017da59fa43a889fa40becc77b8a3ddb27a0fd48c8ed515999e748670f46a24ab952961f108bfad091d0d77509be58c41b397702d925285b6dab9a9509ba85073146799e25c8f8d73f94d50783043d351789dcc336b7fedc3038edff04d1bc58b00f00f5a611c30e4c6f22caecad0225f408758965bac7d09d4b080d893501239d91674ea5f815178c566c9bd4c6f78e8529096c2c27e55b0e1dc621053344511299f427198a47a87de04d1735a3084ffdd6dc0e0c882b0b898dee40c7b3f143d782a4f6310ee4b4c12f910bedcee0b8e4552dede87c4b1038b2810b5401be6b9a27e989ece0de099da18bbf3a916c5d4912477e1c51db91bd9d772df9b6de6cebaae3b6c6d89ac8c53a8b3f5bb2ec75c3f3e2807a4cc268e4b4169e275a38f99caf58a73a32c389f4e83cdef6150a73802559e5559d172f158c76d76ecca1fe6e844ab5e275f5c348f61bd18911b35774a5cb859c0698e5c08176266fcd8522efac2839e7bc169bd4d7afb21b23eda9061b18ea75ffa6a7de64dffa6aaa5f5dcd19bb7eceb2056afe02c7a9b4a3
8	1	\\x7801a5545d6f9b3014fd2bc8da6329907eac8bd40702a661211819e8ba86ca228416d6044798ec4311ff7db6d3398996b72851e49c7b39f7dc73afd9822e67ef0c0cb5d91634f9aae427b0caeb4637c18506f2f6eda7880163c35a635e37c63c679588e885f82d8b8a6ac3e1aaecdabad09694b1fb0c7cda6294d804438f587d06445e4bbb1cbcf0c32fdabe2fea565431bad5da10019d75b42d177a4557a5d1d0b6ab0c79fc41e7cca85ef977b0bad994d76fac32accb9d38431049058d10b805d1f7648cc2341ca59e07317445054b24a06944c2744a923186b61b2b7c3a094ee22882e128b0e393414e049f227c32967812f6c304db28faafde37840397c4fe33dc4bb0e3046262bb2e96d8e0f3a5c93f52f674178b104e446c30b0cc81682782090943e4c27d2702fa483f4975103f4987dde747024337425cfb9190e1515999e74b670f46a24bb9525684914322de91d0a7bae4be3828f4fc07816c33502c37ac2bdb0c0cf91f3146799e65c0fad7bf2c6b65e0a5bfc8e47eee72bb3feb929ff60ff168dd2ccadf1c34fb5eb883ed7022cac8e5959ab812728406c8b18363e8214088c4c89970237d2fb4a752fc920a4627756de2c247df81046117ca49458e4f46694cb819a2a8da76d5b384bea291c8e0720eec520fd84902a7d1ce6f056214c8da62c915e8872e7c525d49ea08422c17805b2872b903337eac28eba443caca0c7093d6fc4e318e6ffbfe45da249b7af4637f14c08fe6249b2a89d2244a13e2fab2ddf36e2add74eb4dc714b73386ce44eeda59fc455516ef6b5a3707d46314279ebfb3f03cd1c2c9d77a592ad5891d4fa447e7f1eedeb67c0e7c6f9635ebeae68df1d16e774b74a85f8d50634bdab17b2bdb6f84122366af999acae5393d679603e7b433717fad0b4d5e6351724e692736e9d6bc2aeeac7ca05be5174bbfbebd1be877c5cdad9e9b5757f3b2bc7e2d8a05e8ff02f8eabe1d
9	1	\\x7801a5545d6fda3014fd2b91b5c76621d03186d48790989211e2c8095d57525921a4252bc43436dd07ca7f9f6d3a031a6f880839e75ece3df7dc6b768067ec8581be31db812a5b17e204d65959992d706580ac7e7e9331606d596dcdcbca9a676c2923662ebf8b7c498d7e7f5df0bacc8d1565ec26051f7618250ec17048ec260532afa63c038fe2f093d62f8bb296552cbede583260324eeb62612ee9bab02a5af3a5a58e3fe89c59fc553cbdb7f6a6fbfa67d3b5ec8f7b719624520a2a297007a2efc90885d370301d0e21869eac60cb04348948389d906484a1e3c51a9f8c83b3388a6038089cf86c5010c1fb089f8d254305fb61821d14fd57ef1bc2814762ff011e2438710231713c0f2bacfdf9634b7c94ecc93e16219cc858bb6db7ae653b114c4818220f1e3a91d07bfa59aaa3f8593aec3ddc11187a1112da4f84f44fcaaa3c5f397b341253c955b2228c5c12898ea43edda5f0c545e1d0bf95c82e05f96acb7851a7a02f5ee418d5799602fb5fffaa6c27058fcd55aaf6739fcb7f6f0a713afc4844cb6a51fc1260ab69a43bd809c7b28c5a5ea54928212768805c2738856e0384488cdcb130d21f86ce44895f51c9e84e3d8778f0ce772141d8836a5291eb93c13426c20c59546fbb2cddd6d057349019023bb24b479d24819368efb706310a546db9e41af4430fdeebae54b50842ac1640582873850333715c52c69543daca14089336e24e3181ef9ae651d9a49abaf3637f10c0f7e6149b2e89a649344d88e7ab762fbba974cb375bce34b73b82ee58edda45fcf9b2c85f36b4ac8ea847284e86fedec2cb444b279fca55a155274e3c561e5dc6bbffb71573107bb32a192fab672646bbdb2fd1b17e3d4283ad286737767ad8082d46cede68193a57e43482590d5cd0cee4fded5c19ea1acb92734ab9dca46eab93f7ecac6ddac517dbbceef6da662fffd435b356a7332f8aeba73c5f80e62fc2f3bee3
11	1	\\x7801a55461739a4010fd2b0cd38f218889d6d8496710ce4a458e39304d23991b441269141c0ed3761cff7b778f1475eaa7669cd1e3edfaf6eddb3d766a158b17a1f695d94ecde3750a27751d67b9d6522f14352e9f5f31a6ea5b51eaf32cd7e7b15862444bf03b4d9685d2efbfc6ab6daae4b7ed4f8a441671152b9f3f301a9a9c4e437f1a72db613ac2f8afb280df4738fc2cca974556624dbd5a6f740c68a22aca74a12d8b75aae745592d7579fc51cc850e0fd5f2e935e989f2f9a6a31b97b5541d89a49e1ce5ee54ff7b38a2ded41b4c8743c2888d150c4ca0139f7bd3090f478c9876d0e093b17b16a73ef106ae199c0d0211b9f7d9d9583894b0e385cca4fe3ff5be51e6da3c701ec8418219848471d3b699c4da1f2f5bf091b22775cca72cc458bb6db4bad88e4f42ee79d426874e107a4b3f4b75143f4bc7ec873b4e3cdba7a0fd4448ffa4accc73a4b34723d1a45c29cb67d4e23e7484fa9a2ec1178b7a43e70b22bb484d565b51a565a4f6e101c728cfb34835fef62fcb7622f5717f11c96dad73abdf9b144e873f4134cb17e92f005bfb3dbac34c6f8c65e42a4b4da0849fa02eb54cf714fae252ca036a8dc14867e89913297e5520a335b54d6e933bc7229c329bc849f996c307d3808319581497fe2b1de023d43ef2a6899a6148267e6d6e0332eaca42b8d10de87836b96f5a90d43e214c4e1bfcc25c687706c765212a6947e35ba482231bb84002f0dd7eff283d911ddc39813370c95b2792ad2979b8af58f77dd7b2d8569b6d251a6e6b44acb15c2c7c1ffc377fb24c93974d91e547d4231a8443a7b6f07da2d1c9a76c9536aa4333184b8fdec75bbf68610eb024ab4c5459fe2cc0825dbd31c7fa9b112a625554e2d6880e1bd188c1d92b2da5c9859c3d30cb8103ed0c2f6be7429177164bce8ba242c7bbadaba467c46dcd486f0cedbadb6b6bbda4d3d5e2d6d5d53c4daf9f9264a1eeff008b48bef8
12	1	\\x7801ad55616fda3010fd2bc8dac7a621b4a5b4d23e84c4948c10474ee8ba92ca0a2194ac90a0d86c9da2fcf7f94c1740e31b1508ccddf1eedd7b67a89088f91b47f7ad6985f2789dca135ac759aeb5d1450bc5e5eb2fc8217dcb4b7d96e5fa2ce64bc86809bc26b16845e84b454968328a07cca823a4cf631143b62ce4fb8b3cfc2ecab7795602b62ed61b1d121a174599ceb565b14ef5bc28c55257c79fc58ceb3fe1799dcf177737efddad6e5cee28e90004c8690eb42ae4ff0887c49b78fdc9608029b6a183010564ec336f3266e19062d30e9af878e49e8c131f7b7dd70c4e2625107ef2e9c95c385061c70ba949fcfffa7d27d4b559e03ce33d0533083165a66d5315ebdc5eb6e543d11eef723ea121e43a1da3dd83717c1c32cf2336de4f02a18ff2935007f99370d47e7e64d8b37d22b91f11b93f6aabea1ca5ec81259aa2ab68f99458cc971301bf664aa98b45bc81f300912a42c96acb455a46e85e7e001bd5791a21e3dffcaaed6d845eea8b486de5ae56fcd9a4f2b4ff92cc66f93c7d97c1765d833ad4f446d046adace22499b0a3a84b2cd33d0e3db884b080582329a433f0ccb122bf2a00d19ad826b3f1a3636146a88d9553bee5b0fe2460520c680a2bef78fe2464b6a3f2e7ad76966fb68237c8ea32c1509f81aa2fb2928b06fb1be9c31012fcc0d1266b86211efbbb95688294b84a1eb8874dd0f16cfcd408af04f131a66a47a5cb502b4d9acae3b2e04299d8b81d21e9e3465e7b2ee3555dbf282795ee8f4ee0f45dfca1bf426b5a9249f8698a175b7124b935c4d6485d87b31c4d9669f2b629b2fcc0cd2109c281b393f03c4341c945b64a1b45423318298dcec3ddfd0d481fe46aaf322eb2fc954b6babdd9e1ff26f2c6cf15521f85723da6f444306bc6fb55b4dadaca925b2325cc24ee127e6f6a2a57e69a0e5ac28046c52b77d95f48cb8a319e99da15d777b1dad97dc74b5b87d75354bd3eb4592cc51fd17be87f2e5
15	1	\\x7801a554518f9a4010fe2b86f4510ef1acbdbba40f08eb4945962cebf57a7a2188dc4955302cb6d718ff7b7786ebaaad2f8d91986166f8e69b6f6677a755b1580aedae31d96979bc4ea5a5ade32cd75b5ab3a1c5e5eb0f8869c65694c62ccb8d592c1610d113f84f9345d1f8c028b7a2d0e5045c6551c5dab3347e16e5729e95006854eb8d01015d544599cef545b14e8dbc28ab8581e6f762268c65473e9defaf9bcdf6ad9b1ae655cdc300202c9603979d167ce303ea8ffddeb8df278c3850c184043a0a227f3c8af88011cb09957f34f4cefa6940fc9e6785678312883c06ec6c8cf7d1edfa9c5934f8a7de57ca3c470af2440e14ac901316598ec3d0d7fe74d5923fa43daa6301651c62edb669a2f801e191ef53871c3a01d77bfa59a8a3f85938e63c3d44c477022ab99f10b93b298b792e2a7b34121de922ad80513b0a6447c04f752975b1a9df77efc1b39b6ac96a2baab49c6a77f205c688f664aa997ffa87b2addba9f6bc6f4e7115ebdcead72695d6e12319cdf279fa269dadfd1e86cd2c7f08650e524926d189d7a3b6e59dbaee3d4aa390da4329a4dbf7ad11925f1580688f1d2b72c8836b93883287e0a402db8d7ae33092624051d8f42fb407afb2f691362a6a714e46412dae7232ea6121d868e5747d873caa16103a2084e1b4a55e902bdb9d487351880ae550ba4d35a9c8461e2021fd3b104f64552d9928b6d502e307c59aff0b8267f32f90e75a7775d8a50098a61a822b00d92385a60aa2b00f6ee8f63cf22e30a6a90fe99807631e392e4a7ed96d21bbdf6c2ba1b0ed01b187b8ef17e1278b34596e8a2c3f821ed090f7dd7ab297918601bf64ab54b1e65638448d2ec3ad2ff7fd1eeee35526aa2c7f1572e376f5221ff3579bd510aba2129fcde96151151958c946aba17265ce5e22e31e4ad8091ee66603af1228392b8a0a16bcdbba4e6eccb8ad9be9ada977ba376dfd26f9d8d5e3d6f5f52c4d3b2f4932d7f6bf01ded4e07c
\.
COPY public.audit (seq, at, actor, action, target, detail, allowed, address) FROM stdin;
1	1798317929.7924693	owner	organisation.set	lab	The laboratory	t	127.0.0.1
2	1798317930.478268	owner	user.add	member	organisation=lab, password=***	t	127.0.0.1
3	1798317930.5005388	owner	user.add	former	is_disabled=True	t	127.0.0.1
4	1798317930.517349	owner	queue.set	vision	{"guarantee": {"gpu": 2.0}, "ceiling": {"cpu": 8.0}, "max_time": 86400.0}	t	127.0.0.1
5	1798317930.5384984	owner	queue.set	careful	{"review": "always"}	t	127.0.0.1
6	1798317930.5549016	owner	queue.grant	vision	member to org:lab	t	127.0.0.1
7	1798317930.5604713	owner	queue.grant	careful	reviewer to member	t	127.0.0.1
8	1798317930.5968103	owner	token.create	312fa9da57	for member, until 2027-03-26T20:45:30.592Z	t	127.0.0.1
9	1798317930.6188693	owner	secret.set	KEY		t	127.0.0.1
10	1798317930.6731493	owner	code.upload	146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7		t	127.0.0.1
11	1798317930.7118883	owner	job.submit	d7d9hq2q9he		t	127.0.0.1
12	1798317930.8803153	owner	job.submit	pghmfe629ar		t	127.0.0.1
13	1798317931.9695928	owner	job.submit	x55kg3f4ram		t	127.0.0.1
14	1798317931.99349	owner	job.cancel	x55kg3f4ram		t	127.0.0.1
15	1798317932.0154886	owner	job.submit	gq7y8gdnhsv		t	127.0.0.1
16	1798317932.0395098	owner	job.pause	gq7y8gdnhsv		t	127.0.0.1
17	1798317932.055896	owner	job.submit	hseu4r9c24e		t	127.0.0.1
18	1798317932.0663943	owner	job.submit	g6weuxcxy4r		t	127.0.0.1
19	1798317932.1067297	owner	job.remove	g6weuxcxy4r		t	127.0.0.1
20	1798317932.1160002	owner	job.submit	gfytr26rc5k		t	127.0.0.1
21	1798317932.1650114	owner	job.submit	mzuhxg4akwr		t	127.0.0.1
22	1798317932.2662718	owner	template.publish	greet	version 1	t	127.0.0.1
23	1798317932.3993316	owner	site.init	north		t	127.0.0.1
24	1798317932.4795253	owner	site.rotate	north		t	127.0.0.1
25	1798317934.7275429	owner	site.invite	south		t	127.0.0.1
26	1798317935.1326168	owner	project.create	study	{"add_sites":["south"]}	t	127.0.0.1
27	1798317935.3693852	owner	project.variable	study	rounds: peer_writable	t	127.0.0.1
28	1798317935.4073734	owner	project.secret	study	SHARED: set	t	127.0.0.1
29	1798317935.5631645	project:study	job.offer	k44jgppux6e	from south	t	south
30	1798317935.6372926	owner	approval.standing	k44jgppux6e	fac27de91ac26db1f015b6a2fefcbbe503fccbf5c0fb02d41e0b0bea0e03e564	t	127.0.0.1
31	1798317935.6373408	owner	job.approve	k44jgppux6e	fac27de91ac26db1f015b6a2fefcbbe503fccbf5c0fb02d41e0b0bea0e03e564	t	127.0.0.1
32	1798317936.802473	owner	site.init	north		t	127.0.0.1
\.
COPY public.environments (id, sealed) FROM stdin;
\.
COPY public.events (seq, job, at, kind, message) FROM stdin;
1	1	1798317930.6951575	submitted	submitted by owner
2	1	1798317930.7167509	starting	attempt 1 is starting 1 task
3	1	1798317930.7632737	running	attempt 1 is running
4	1	1798317930.791921	stopping	saving its outputs
5	1	1798317930.8333297	succeeded	every task succeeded
6	2	1798317930.8768973	submitted	submitted by owner
7	2	1798317930.8829446	starting	attempt 1 is starting 1 task
8	2	1798317930.9092393	running	attempt 1 is running
9	2	1798317930.9203107	task_failed	main-0 exited with code 3
10	2	1798317930.9203107	queued	main-0 exited with code 3; retry 1 after 1s
11	2	1798317931.920812	starting	attempt 2 is starting 1 task
12	2	1798317931.9398105	running	attempt 2 is running
13	2	1798317931.947047	task_failed	main-0 exited with code 3
14	2	1798317931.947047	failed	main-0 exited with code 3 (after 2 attempts)
15	3	1798317931.9687767	submitted	submitted by owner
16	3	1798317931.9718332	starting	attempt 1 is starting 1 task
17	3	1798317931.985009	running	attempt 1 is running
18	3	1798317931.9934642	stopping	cancelled by owner
19	3	1798317932.0053577	cancelled	cancelled by owner
20	4	1798317932.0146432	submitted	submitted by owner
21	4	1798317932.0165277	starting	attempt 1 is starting 1 task
22	4	1798317932.0317347	running	attempt 1 is running
23	4	1798317932.0394847	stopping	paused by owner
24	4	1798317932.0453098	paused	paused by owner
25	5	1798317932.053387	submitted	submitted by owner
26	5	1798317932.053387	review	waiting for a review: the queue careful reviews every job
27	6	1798317932.0656796	submitted	submitted by owner
28	6	1798317932.0683308	starting	attempt 1 is starting 1 task
29	6	1798317932.0841374	running	attempt 1 is running
30	6	1798317932.086617	succeeded	every task succeeded
31	6	1798317932.1061993	removed	removed by owner
32	7	1798317932.1148837	submitted	submitted by owner
33	8	1798317932.1195161	submitted	made by the sweep gfytr26rc5k
34	9	1798317932.1195161	submitted	made by the sweep gfytr26rc5k
35	8	1798317932.124987	starting	attempt 1 is starting 1 task
36	9	1798317932.124987	starting	attempt 1 is starting 1 task
37	8	1798317932.132434	running	attempt 1 is running
38	9	1798317932.1371932	running	attempt 1 is running
39	9	1798317932.1407533	succeeded	every task succeeded
40	8	1798317932.143049	succeeded	every task succeeded
41	7	1798317932.1465738	succeeded	the best loss is 1, with x=1 (2 succeeded)
42	10	1798317932.1629686	submitted	submitted by owner
43	11	1798317932.1629686	submitted	submitted by owner
44	12	1798317932.1629686	submitted	submitted by owner
45	13	1798317932.1629686	submitted	submitted by owner
46	13	1798317932.1629686	skipped	disabled
47	14	1798317932.1629686	submitted	submitted by owner
48	11	1798317932.1726544	queued	waiting for its turn
49	11	1798317932.1726544	starting	attempt 1 is starting 1 task
50	11	1798317932.2026913	running	attempt 1 is running
51	11	1798317932.2051685	stopping	saving its outputs
52	11	1798317932.218175	succeeded	every task succeeded
53	12	1798317932.2195668	queued	waiting for its turn
54	12	1798317932.2195668	starting	attempt 1 is starting 1 task
55	12	1798317932.2303157	running	attempt 1 is running
56	12	1798317932.2346058	succeeded	every task succeeded
57	15	1798317935.5556116	submitted	submitted by south
58	15	1798317935.5758288	review	waiting for a review: south asks to run it in the project study
59	15	1798317935.6323545	approved	approved by owner
60	15	1798317935.6979632	queued	waiting for its turn
61	15	1798317935.6979632	starting	room is reserved here
62	15	1798317935.8022635	starting	attempt 1 is starting 1 task
63	15	1798317935.8325417	running	attempt 1 is running
64	15	1798317935.8589673	running	its tasks here are done
65	15	1798317935.898424	succeeded	it succeeded at every site
\.
COPY public.idempotency_keys (owner, key, fingerprint, job) FROM stdin;
owner	once	204a1ea9378e563a7582d2a8c0eced3cdb2231c8f676edba493f9a5e9d9da09e	1
\.
COPY public.invitations (hash, site, expires_at, used_by) FROM stdin;
4dd49865508eb574c93fd9524f0e56229c34800be9f82ad46be59727f441f3eb	south	1798404334.7218952	6d139ced583fa65a1c63bf8f2eb806dbfd9685878dedd625722bd35f4523133f
\.
COPY public.jobs (seq, id, name, owner, queue, labels, submitted_at, code, model, workdir, environment, organisation, unix_user, gpus, preemptible, kind, parent, params, project, pact, state, priority, reason, obstacle, attempt, retries_used, losses, preemptions, approval, passed_at, reserved_at, placed_at, not_before, timeout, verdict, request, outcome, exit_code, failure, "values", has_outputs, outputs, started_at, attempt_started_at, used_at, ended_at, removed_at, kept_bytes, reports_to, awaits, inputs, progress, score, accord) FROM stdin;
1	d7d9hq2q9he	train	owner	vision	{"team": "vision"}	1798317930.6951575	146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7	\N	\N	\N	\N	\N	1000	t	job	\N	\N	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798317930.7167509	\N	86400	\N	\N	\N	0	\N	{"rows": 7}	t	a746050856c98d0cbfdadb1a46c5b7963e673984fbd80a2e0d2261dcad16d874	1798317930.7558544	1798317930.7558544	\N	1798317930.8333297	\N	\N	\N	f	{}	{}	\N	\N
2	pghmfe629ar	fails	owner	default	{}	1798317930.8768973	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	failed	0	main-0 exited with code 3 (after 2 attempts)	\N	2	1	0	0	\N	\N	\N	1798317931.920812	\N	\N	\N	\N	\N	3	{"task": "main-0", "attempt": 2, "exit_code": 3, "signal": null, "cause": null, "summary": "main-0 exited with code 3", "last_lines": ["\\u00fcnlucky"]}	{}	f	\N	1798317930.902922	1798317931.9347243	\N	1798317931.947047	\N	\N	\N	f	{}	{}	\N	\N
3	x55kg3f4ram	cancelled	owner	default	{}	1798317931.9687767	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	cancelled	0	cancelled by owner	\N	1	0	0	0	\N	\N	\N	1798317931.9718332	\N	\N	\N	\N	\N	130	\N	{}	f	\N	1798317931.9770174	1798317931.9770174	\N	1798317932.0053577	\N	\N	\N	f	{}	{}	\N	\N
4	gq7y8gdnhsv	paused	owner	default	{}	1798317932.0146432	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	paused	0	paused by owner	\N	1	0	0	0	\N	\N	\N	1798317932.0165277	\N	\N	\N	\N	\N	\N	\N	{}	f	\N	1798317932.0264163	1798317932.0264163	\N	\N	\N	\N	\N	f	{}	{}	\N	\N
5	hseu4r9c24e	held	owner	careful	{}	1798317932.053387	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	review	0	waiting for a review: the queue careful reviews every job	\N	0	0	0	0	{"digest": "e032f68a5e012fce6912af4e0bafe451e127094ca030f44a21dfdbf2c56858be", "why": "the queue careful reviews every job", "verdict": "pending", "reviewer": null, "note": null}	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	{}	f	\N	\N	\N	\N	\N	\N	\N	\N	f	{}	{}	\N	\N
6	g6weuxcxy4r	removed	owner	default	{}	1798317932.0656796	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798317932.0683308	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798317932.0814476	1798317932.0814476	\N	1798317932.086617	10000000000	\N	\N	f	{}	{}	\N	\N
7	gfytr26rc5k	sweep	owner	default	{}	1798317932.1148837	\N	\N	\N	\N	\N	\N	0	t	sweep	\N	\N	\N	\N	succeeded	0	the best loss is 1, with x=1 (2 succeeded)	\N	0	0	0	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798317932.1148837	\N	\N	1798317932.1465738	\N	\N	\N	f	{}	{"total": 2, "made": 2, "ended": 2, "succeeded": 2, "best": {"id": "hf2m5ue4gsh", "score": 1.0, "number": 0, "params": {"x": 1}}}	1	\N
8	hf2m5ue4gsh	sweep-0	owner	default	{}	1798317932.1195161	\N	\N	\N	\N	\N	\N	0	t	trial	gfytr26rc5k	{"x": 1}	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798317932.124987	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798317932.1289093	1798317932.1289093	\N	1798317932.143049	\N	\N	\N	f	{}	{"number": 0, "params": {"x": 1}, "rungs": [], "diverged": false}	1	\N
9	tq8v2p6qzp6	sweep-1	owner	default	{}	1798317932.1195161	\N	\N	\N	\N	\N	\N	0	t	trial	gfytr26rc5k	{"x": 2}	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798317932.1249871	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798317932.1334493	1798317932.1334493	\N	1798317932.1407533	\N	\N	\N	f	{}	{"number": 1, "params": {"x": 2}, "rungs": [], "diverged": false}	2	\N
10	mzuhxg4akwr	workflow	owner	default	{}	1798317932.1629686	\N	\N	\N	\N	\N	\N	0	f	workflow	\N	\N	\N	\N	running	0	3 of 4 jobs have ended: 2 succeeded, 1 skipped	\N	0	0	0	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	{}	f	\N	1798317932.1629686	\N	\N	\N	\N	\N	\N	f	{}	{"total": 4, "ended": 3, "skipped": 1, "succeeded": 2}	\N	\N
11	thfvc8srg95	first	owner	default	{}	1798317932.1629686	\N	\N	\N	\N	\N	\N	0	t	job	mzuhxg4akwr	{}	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798317932.1726544	\N	\N	\N	\N	\N	0	\N	{"n": 2}	t	664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2	1798317932.1963801	1798317932.1963801	\N	1798317932.218175	\N	\N	\N	f	{"values": {}, "folders": {}, "trees": {}}	{}	\N	\N
12	js4ndf95x6u	second	owner	default	{}	1798317932.1629686	\N	\N	\N	\N	\N	\N	0	t	job	mzuhxg4akwr	{}	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798317932.2195668	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798317932.2281938	1798317932.2281938	\N	1798317932.2346058	\N	\N	\N	f	{"values": {}, "folders": {"jobs.first.outputs": "first"}, "trees": {"first": "664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2"}}	{}	\N	\N
13	ecbzg37nvdt	off	owner	default	{}	1798317932.1629686	\N	\N	\N	\N	\N	\N	0	t	job	mzuhxg4akwr	{}	\N	\N	skipped	0	disabled	\N	0	0	0	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	0	\N	{}	f	\N	\N	\N	\N	1798317932.1629686	\N	\N	\N	t	{}	{}	\N	\N
14	q8n2dsnktdg	last	owner	default	{}	1798317932.1629686	\N	\N	\N	\N	\N	\N	0	t	job	mzuhxg4akwr	{}	\N	\N	paused	0	held for a manual start; start it with `rota resume`	\N	0	0	0	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	{}	f	\N	\N	\N	\N	\N	\N	\N	mzuhxg4akwr	t	{}	{}	\N	\N
15	k44jgppux6e	federated	project:study	default	{"site": "south"}	1798317935.5556116	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	study	{"project":"study","here":"north","coordinator":"south","terms":{"roles":{"main":{"sites":["south","north"],"replicas":1,"ports":{},"helper":false,"optional":false}},"min_sites":2,"required_sites":[],"retries":0,"site_timeout":30.0,"may_end_early":false},"sources":{},"lineage":{},"free":{},"whole":{},"offers":{},"withheld":[],"depth":0,"is_offered_late":false}	succeeded	0	it succeeded at every site	\N	1	0	0	0	{"digest": "fac27de91ac26db1f015b6a2fefcbbe503fccbf5c0fb02d41e0b0bea0e03e564", "why": "south asks to run it in the project study", "verdict": "approved", "reviewer": "owner", "note": null}	\N	\N	1798317935.6979632	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798317935.8236449	1798317935.8236449	\N	1798317935.898424	\N	\N	\N	f	{}	{}	\N	{"order":{"round":0,"step":"end","sites":["south","north"],"is_released":true,"is_last_try":true,"verdict":"succeeded","code":null,"blamed":{}},"reports":{"south":{"round":0,"stage":"done","state":"succeeded","code":null,"tasks":{"main-0":"succeeded"},"shares":[],"note":null}},"round":0,"stage":"done","code":null,"has_code":true,"shares":[],"placements":[["local",[]]],"expires_at":null,"started_with":["south","north"],"host":"127.0.0.1","doors":[],"due_at":null,"resumes_at":null,"tries":0}
\.
COPY public.labels (job, key, value) FROM stdin;
1	team	vision
15	site	south
\.
COPY public.leases (name, holder, term, expires_at) FROM stdin;
\.
COPY public.letters (peer, topic, seq, body) FROM stdin;
\.
COPY public.members (name, queue, role, from_sign_in) FROM stdin;
org:lab	vision	member	f
member	careful	reviewer	f
\.
COPY public.metric_marks (job, attempt, task, "offset", counts) FROM stdin;
\.
COPY public.metric_points (job, attempt, task, name, "offset", steps, "values") FROM stdin;
\.
COPY public.names (name, folded) FROM stdin;
second	second
last	last
fails	fails
workflow	workflow
train	train
first	first
sweep-1	sweep-1
paused	paused
cancelled	cancelled
sweep	sweep
off	off
sweep-0	sweep-0
federated	federated
held	held
removed	removed
\.
COPY public.needs (job, needed) FROM stdin;
\.
COPY public.node_marks (name, drained, set_aside_until, losses) FROM stdin;
\.
COPY public.organisations (name, description) FROM stdin;
lab	The laboratory
\.
COPY public.outbox (seq, job, destination, occasion, tries, due_at) FROM stdin;
\.
COPY public.peers (name, card, introduced_by, is_revoked, is_linked, trouble, received, their_head, our_head) FROM stdin;
south	{"name": "south", "domain": "south.example.org", "address": null, "key": "6d139ced583fa65a1c63bf8f2eb806dbfd9685878dedd625722bd35f4523133f", "serial": 1798317934, "server": "-----BEGIN CERTIFICATE-----\\nMIIBnjCCAUSgAwIBAgIUHy/cbycYzqtYxMkCORdYOrVOvWgwCgYIKoZIzj0EAwIw\\nNzEZMBcGA1UECwwQNDUzZjBjMjZlNjQwNDZmYjEaMBgGA1UEAwwRc291dGguZXhh\\nbXBsZS5vcmcwHhcNMjYxMjI1MjA0NTM0WhcNMjcxMjI2MjA0NTM0WjA3MRkwFwYD\\nVQQLDBA0NTNmMGMyNmU2NDA0NmZiMRowGAYDVQQDDBFzb3V0aC5leGFtcGxlLm9y\\nZzBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABKzJe/Nn3+y9uYp8KH2IUeZ8mVqx\\nxT4fKNolzlxTELAMkttVLClLVUfvRhkwJ/AFcwszcEsZe1+l9lZq+PlJDQmjLjAs\\nMAwGA1UdEwEB/wQCMAAwHAYDVR0RBBUwE4IRc291dGguZXhhbXBsZS5vcmcwCgYI\\nKoZIzj0EAwIDSAAwRQIhAM6SgkgtVF3rMAObVMJ0FW2o7ko8HVrG+2VJEzpl7eSe\\nAiBiDRBWs8b/k6fUgCWnmnHOf/4YmpCE6lhiDBTFrH78Tw==\\n-----END CERTIFICATE-----\\n", "client": "-----BEGIN CERTIFICATE-----\\nMIIBnjCCAUSgAwIBAgIUHy/cbycYzqtYxMkCORdYOrVOvWgwCgYIKoZIzj0EAwIw\\nNzEZMBcGA1UECwwQNDUzZjBjMjZlNjQwNDZmYjEaMBgGA1UEAwwRc291dGguZXhh\\nbXBsZS5vcmcwHhcNMjYxMjI1MjA0NTM0WhcNMjcxMjI2MjA0NTM0WjA3MRkwFwYD\\nVQQLDBA0NTNmMGMyNmU2NDA0NmZiMRowGAYDVQQDDBFzb3V0aC5leGFtcGxlLm9y\\nZzBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABKzJe/Nn3+y9uYp8KH2IUeZ8mVqx\\nxT4fKNolzlxTELAMkttVLClLVUfvRhkwJ/AFcwszcEsZe1+l9lZq+PlJDQmjLjAs\\nMAwGA1UdEwEB/wQCMAAwHAYDVR0RBBUwE4IRc291dGguZXhhbXBsZS5vcmcwCgYI\\nKoZIzj0EAwIDSAAwRQIhAM6SgkgtVF3rMAObVMJ0FW2o7ko8HVrG+2VJEzpl7eSe\\nAiBiDRBWs8b/k6fUgCWnmnHOf/4YmpCE6lhiDBTFrH78Tw==\\n-----END CERTIFICATE-----\\n", "signature": "4c55c89d13011e00ee47ff4581b9ff2273960af1e7452275f292f82334926496e48e7976384f2d9d74f709d1b6dc697c946db2f0d60cb8f38cc3d141a7f21403"}	\N	f	f	the link was lost	1798317935915052	5e6fc628044972121d1383dbb69d4d83449cf94377435fbb410fdc295886d910	5d50a288d9eb6def7d31a30bc5b75350030e2ac12649ab96e01934b60845c6e0
\.
COPY public.project_sites (project, site, standing, variables) FROM stdin;
study	south	joined	{}
\.
COPY public.projects (name, host, standing, description, queue, unix_user, members, shares, variables) FROM stdin;
study	\N	joined	\N	default	\N	[]	[]	{"rounds": {"value": 3, "access": "peer_writable", "bounds": {"type": "integer", "min": 1, "max": 9}}}
\.
COPY public.purged_jobs (id) FROM stdin;
\.
COPY public.queues (name, settings) FROM stdin;
vision	{"guarantee":{"gpu":2.0},"ceiling":{"cpu":8.0},"max_time":86400.0}
careful	{"review":"always"}
\.
COPY public.record (seq, at, action, peer, subject, detail, salt, hash) FROM stdin;
1	1798317932.3999321	certificate			card 1798317932, by owner	cf5b353273c45ca1dff4226eebcbdc40	6cf0c43d79d0b32958bd58c3c16c0b6857fef4157dd2839f6984becefca86770
2	1798317932.4809225	certificate			card 1798317933, by owner	2fe6c148ffccd5486c1de06d78ed2a81	00b6c7d72f8a05306636d20a6ba10c697cdd1bef29ef27b3fb442a8f4863b68b
3	1798317934.842973	joined	south		fingerprint 88f7-94e7-96b1-4dbc-f363-e977-199b-71ec	f763b166719e9455c68a6e14fb169c55	30b7f967ff008800ea5810f79fe7d7679a0cfaa8ccce88c7527a1933f4b5ebed
4	1798317935.1323779	sent	south	roster/study	{"project":"study","description":null,"sites":{"south":null},"left":[]}	25df490439c1c7494d2fd4da69d28446	e08e5f712a7d95b77e1482b18f960e298e702e0efd0806323c09eb9ffba3b71f
5	1798317935.2933927	sent	south	roster/study	{"project":"study","description":null,"sites":{"south":{"name":"south","domain":"south.example.org","address":null,"key":"6d139ced583fa65a1c63bf8f2eb806dbfd9685878dedd625722bd35f4523133f","serial":1798317934,"server":"-----BEGIN CERTIFICATE-----\\nMIIBnjCCAUSgAwIBAgIUHy/cbycYzqtYxMkCORdYOrVOvWgwCgYIKoZIzj0EAwIw\\nNzEZMBcGA1UECwwQNDUzZjBjMjZlNjQwNDZmYjEaMBgGA1UEAwwRc291dGguZXhh\\nbXBsZS5vcmcwHhcNMjYxMjI1MjA0NTM0WhcNMjcxMjI2MjA0NTM0WjA3MRkwFwYD\\nVQQLDBA0NTNmMGMyNmU2NDA0NmZiMRowGAYDVQQDDBFzb3V0aC5leGFtcGxlLm9y\\nZzBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABKzJe/Nn3+y9uYp8KH2IUeZ8mVqx\\nxT4fKNolzlxTELAMkttVLClLVUfvRhkwJ/AFcwszcEsZe1+l9lZq+PlJDQmjLjAs\\nMAwGA1UdEwEB/wQCMAAwHAYDVR0RBBUwE4IRc291dGguZXhhbXBsZS5vcmcwCgYI\\nKoZIzj0EAwIDSAAwRQIhAM6SgkgtVF3rMAObVMJ0FW2o7ko8HVrG+2VJEzpl7eSe\\nAiBiDRBWs8b/k6fUgCWnmnHOf/4YmpCE6lhiDBTFrH78Tw==\\n-----END CERTIFICATE-----\\n","client":"-----BEGIN CERTIFICATE-----\\nMIIBnjCCAUSgAwIBAgIUHy/cbycYzqtYxMkCORdYOrVOvWgwCgYIKoZIzj0EAwIw\\nNzEZMBcGA1UECwwQNDUzZjBjMjZlNjQwNDZmYjEaMBgGA1UEAwwRc291dGguZXhh\\nbXBsZS5vcmcwHhcNMjYxMjI1MjA0NTM0WhcNMjcxMjI2MjA0NTM0WjA3MRkwFwYD\\nVQQLDBA0NTNmMGMyNmU2NDA0NmZiMRowGAYDVQQDDBFzb3V0aC5leGFtcGxlLm9y\\nZzBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABKzJe/Nn3+y9uYp8KH2IUeZ8mVqx\\nxT4fKNolzlxTELAMkttVLClLVUfvRhkwJ/AFcwszcEsZe1+l9lZq+PlJDQmjLjAs\\nMAwGA1UdEwEB/wQCMAAwHAYDVR0RBBUwE4IRc291dGguZXhhbXBsZS5vcmcwCgYI\\nKoZIzj0EAwIDSAAwRQIhAM6SgkgtVF3rMAObVMJ0FW2o7ko8HVrG+2VJEzpl7eSe\\nAiBiDRBWs8b/k6fUgCWnmnHOf/4YmpCE6lhiDBTFrH78Tw==\\n-----END CERTIFICATE-----\\n","signature":"4c55c89d13011e00ee47ff4581b9ff2273960af1e7452275f292f82334926496e48e7976384f2d9d74f709d1b6dc697c946db2f0d60cb8f38cc3d141a7f21403"}},"left":[]}	8dcba1df81c8393bc98cac272564116a	fdc5bd1833c4aa21c8cc4db3bcb0eb2570ecba6af76bdcd493e83c780d222fec
6	1798317935.3062472	sent	south	membership/study	{"project":"study","has_joined":true,"variables":{},"wants_yours":true}	f268bbff412aedfb61f9281698400a18	d10354d230cfb86ebf775413bac21636dc99e9c67992b65f05fec3c96fa7ccc1
7	1798317935.3692544	sent	south	membership/study	{"project":"study","has_joined":true,"variables":{"rounds":{"value":3,"access":"peer_writable","bounds":{"type":"integer","description":null,"min":1,"max":9,"choices":null}}},"wants_yours":true}	c048312409ef1c51a50952477780e132	7eef497434f89e3b673e92e25cdc731371526b0ce2ea32290d284fe398ce924b
8	1798317935.5739875	sent	south	report/k44jgppux6e	{"round":0,"stage":"held","state":"waiting","code":"review","tasks":{},"shares":[],"note":null}	ab41486f3b52f63651a0e766b4ed821e	23b6fec97e07b4e4b784004d5be67d759a2940c9096b4a3a49bb923edb51f3e1
9	1798317935.5831823	sent	south	report/k44jgppux6e	{"round":0,"stage":"held","state":"review","code":"review","tasks":{},"shares":[],"note":null}	ea4e8db0623a23d28e4e92a3b602f791	d19f336781a8283b4349f603d37b4dd7b40c07127114c46a0582d40efd6b62a1
10	1798317935.6371348	standing	south	k44jgppux6e	digest fac27de91ac26db1f015b6a2fefcbbe503fccbf5c0fb02d41e0b0bea0e03e564; by owner	073d0138bbc36c5c5f85e3a49d76a380	01a90e786c3cbcfd359d49a856f4610afc2908321506b571e343f83de72251f2
11	1798317935.6374562	approved	south	k44jgppux6e	digest fac27de91ac26db1f015b6a2fefcbbe503fccbf5c0fb02d41e0b0bea0e03e564; approved by owner	80049d45a107b6a6d09e18ce2a9fec8b	31796a6cbd4ed45a0c5870ef2a429d97e0af75dfdcb5bc3617a7a156d9b0a956
12	1798317935.6444383	sent	south	report/k44jgppux6e	{"round":0,"stage":"ready","state":"waiting","code":null,"tasks":{},"shares":[],"note":null}	0faad4710b6b2a7734ee1e0c8f29fb12	d79e9fe674846061c610af08b9c6c86c23024aaed2274dadb2bb9bbe6ce66da5
13	1798317935.7160919	sent	south	report/k44jgppux6e	{"round":0,"stage":"reserved","state":"starting","code":null,"tasks":{},"shares":[],"note":null}	02b0881df0316a375955d995feb1d680	9c7827ca74d7f911fbc6155aa6ff9dc1cfe52af11b3fcfb5d75d3ea70ece9a57
14	1798317935.8097606	ran	south	k44jgppux6e	digest fac27de91ac26db1f015b6a2fefcbbe503fccbf5c0fb02d41e0b0bea0e03e564; attempt 1 is starting 1 task; code None; {"params": {}}	bf6b90cfc2681967d8599a57cf5967db	e4d0d0e81338e008b28e90a0244f922230f3757dbd150d9675f157a1102abadc
15	1798317935.8146026	sent	south	report/k44jgppux6e	{"round":0,"stage":"started","state":"starting","code":null,"tasks":{"main-0":"starting"},"shares":[],"note":null}	b1ac26c354c88dd39b381870c160319f	0d01f3e76f1ea39644a130ad754cf67aae8ad78ae432adcb9971dd06f7bd4047
16	1798317935.83775	sent	south	report/k44jgppux6e	{"round":0,"stage":"started","state":"running","code":null,"tasks":{"main-0":"running"},"shares":[],"note":null}	58cfb97de61aa4c067e6efdb5b3cbd34	fed11cc2233c7cb7a939da5fec3076a93cb750b298f07576d2702156caeb2cb5
17	1798317935.8715172	sent	south	report/k44jgppux6e	{"round":0,"stage":"done","state":"running","code":null,"tasks":{"main-0":"succeeded"},"shares":[],"note":null}	0dcee5242dd2c6fac05650af732f0535	9276abb7580de1b7850b86054cb85963e5af68c156738f67c4735d47be28317d
18	1798317935.8996174	ended	south	k44jgppux6e	digest fac27de91ac26db1f015b6a2fefcbbe503fccbf5c0fb02d41e0b0bea0e03e564; succeeded: it succeeded at every site	2e2d906bd7df3614f74437f87242e866	4fa974d4852ea4d391083dcb851c247b13299f98eb8f8c7af4551ce4d8a09608
19	1798317935.9004397	sent	south	report/k44jgppux6e	{"round":0,"stage":"done","state":"succeeded","code":null,"tasks":{"main-0":"succeeded"},"shares":[],"note":null}	df02e8819dd0153d84d8b8ddb99b11d5	5d50a288d9eb6def7d31a30bc5b75350030e2ac12649ab96e01934b60845c6e0
20	1798317936.802593	certificate			card 1798317936, by owner	3e4890ce2913fbf0c8e4b399e59a762a	cdf73cd2b3d453c9f9525d193a2f16f910cdedb17b8331d9e3a17b2d37393e5c
\.
COPY public.samples (job, attempt, task, second, cpu, memory, gpu, gpu_memory) FROM stdin;
\.
COPY public.secrets (owner, name, sealed, updated_at) FROM stdin;
owner	KEY	\\xcb18ff27ab1d17c4b562d3afed664b55e525a3fda994f51d44c2784494d5476086f7	1798317930.6156025
project:study	SHARED	\\xaf8a46c2b1a230cdeeeb498846749f465a0332c58ff55b1ef5fb336bbc4c4a2f0fc5	1798317935.4069996
\.
COPY public.site (name, value) FROM stdin;
key	51d3a24cfa96f05b942d7571d74fdce2e49406b66c37262ef21e207438bd7d45
backend	local
id	fb00975b0359
storage	marked
name	north
identity	6eba090f8c48a94cc0d7295083b2158bc0d91e1498bf4afc3ab6d80eb57f938f3d7deb3dc37bf5c7e7e37ef5eb2dc81f58e34c912fd62bae115fa8a36ea1f545a29aa2596fa3559d6402ef2ebfba56d09866039bdfe2d894e278e7988fb28b1be0d11f187911d5f652cf0e2828aa26c55ec278a3e715c35610fd15f2d68dcf755a9fd1bd80715597923dc8a4c8e23bfc81e2960eefbd69ed635c60a5eda2ab68bc523fecba6af716485004418007bff71d36919fbac1cffd2187dcdca2a5f0a443fa80f6ad894b0eb2b2b615067f0f9b487295e77a4c8b89713d918df756e9815d33234549812da4b827483ce0671bdc03c8f3f95fcef86c02b2b2aec5bf7030905c5cc0c2a5ff757400e3eafdd269eb03e4eccb99713582ee4226f97c9de679d937ccfecbc689a59779c1d7f1a6fde5279c5dab8b2e7912fa3cef083969cdb5170f54a25a7d0cc2ce92865b8a3b8c9664eb8b314e4a125d9f79a6fe23b5bd19b4207d23361c88e90c69e6a2cebed9866f35872a749d80c627979567243e9e7e52501abeb76d2311035c8a1371a9f87b78a068eacb247883c6f195be9238a685fdd532e02a78f4ae4052d8490e804496fd0c70b1394f9ebb72d521e8d349aa889dd79220a98c91a2f3632402b8679e8d8ea7c9f64492856030fe9e3f4c0d9a431d3d7ffae7efe321e93a6f0f7e5809c0f05cf725829c78bb7d2c1386e9a797fcc6c0edc0750b2d4bdfb8d1d7a6bd4efc34d815f844a2ec9337c3d8394e0d794e39478515933f52770399972f797791829a3b22ec55427f17659348379e0ec2aed30cad7796817f3c97317b2df61b1aa6d092d8161bbda26a0280d5771261abbb1091827107200beb469b6b8413103eee4c3671bac412ec4525ba6defafeba966a9ac0a5934dbb914244d83017f6ddc2dbdc046242af1a62e3eda079b9ff25fc24edc021ce133b3c507d64814fdfa7f138f7c58b53aebc1585b0c99bb15f359cdcc292dbee0bd3fdb77551b9cd2931f13c4d8e33d6ed40e2d4a0fbbc029c230ef212b12a7ceb3fd75b0592f48379d81a3b8e334ecf21148ebba6aebedf6c7eac1c7fac60a36156eba704fb956868114dea0016d6f5df91695a98f71aad1643333f373fa1794ba7b018800c5afdcd491125708420ddc1dc1e68a4b6345c38f11aa6d2ec830262dd7c4e008dac3c3c960832abece716019f39a89272e68388b9fa2e8093e99b147b1f34610fd73e9fcecedca27aaad8c6bd9970667483d45dd8a74f84df6d9193f31abbf4b202bf2d9c7b8cdfa010cac6db4c7f0d1600c307b2a976cdf0cc1ca34b9f19fdbb997a9135dab0990fb61e9ee1f45c34d7e391228a163605f563edffdc2acc8375ab02434d8618dfc408fd153f5ae7d271280b61c35d61f3344eae5c677352166e849ad39bd8eb8fd04c6a1c576acbda72aa71f5e97622d245e997cc11e1b9cce3aceb0c0731e80c17ae48923cf2aed8b4c2a71a1ab7126a82419a3dcd5f3d2ed8fb144506af539ad37407c20321d4c7400603595ebc54610aade367c02cd2b0eeceae6066181f1a2943d00018537730f866ab61e84fd91ae0154f2832e92d6f2add8a238ad6068a0f5055ce8ef265c694a379ae9b2924fe235a6c32bc8952cb76c399f75ee4503f8e2830dc124f9ca1ff521746fa332d9cd7543a12fa57d4d1eb3b36d6fa94afd5710a99e8e17dae40392568cae1c6a9df83ce716eaaf2cf06a7bf9a812350c858d11c1e737afc318aca83712e4b67eaaf3a90f8755a3d30c36b489b2cf62557aec582af3aeb2bb7aa9a3e46f1b51b16c1c8a77bf99fa8e6c26874c1ba9845d7136cb27b376cfda4fb4f3be27fa1f306a784ea7d2a8447c0cf965af50b6699a7563092b9d6392f51e142f3f66be7cefcd913bd29e488af7b9580b44db0f325022ccc9560a0d3c128dc2024bb6d275b0b9d6eaf6bfc31f7956567892465e1cb828abb500cf1d30b6e604fa8e73c7c21ed29c87cc2ea1f304b2155e366c7c88f290ac0dbd4ca7222cb07f8a5710323c33c59b2083771fad5498f4b3f49c7f6444e01777d95049df2e41d047a8fa8022b63c264a9b67a14f9f812fa8428edf4d0bdea39b66e577c072f6608a35d945f7d11d3a974e46aa4919271d31240d32ca13cea845f39dea007520c705af439e0ce2e9f0e5f8841af989e39234f2cb9b5d6808f27d7b5259280464c04d233a67ecdf178699cf25a34f3c931cf14ee98ffc7e7ae2be7601f3656d3a4da275cf607ebf01aa780be896dd17326248b3fa6de954bd636d76185ebd6b02928e980c1fb8663ad38e2fa19138836eec92f449abc3753e134dca699fd70e4be2975fa6b0803a48f9e6b7f8dbca1886bff9ea4454e4432218355c9455feaa193a1f90d616034d7f1a1e7b569a681d0c678aaa85480f01564b756abae53d24506b6accc0e6e831ccc15ea5dbb0c7f96500ccd4d1392a4177dfea50c19cf70387a1cb9c1e3c18968c114021f5cd56a3533c108d06f502aab71ee51a60030b8fee86303adea712f27b52a3c4912c1881e3b29359455e2c45cb89f7efb1f9577ec1b3253da0995c5036f878afb2cb5d2614c2f85ae860b6337fe1634433f927f2838ffd11abbbc2a090359398edced3e7d844540bd8452374591e6928af5c2a627ce12692cafc81304ef0bf4389528c8a6df8264eb5ff625f56d8ab92154f5beffe690a2a53bb2a9acd83b932b7e079ae8479e78eafd78745cbeb058f6baf2fa66493d800fe48b813708b74d830d9f08549b269afefb1957b537da23f8433e94d66c336c67b27ecb2d9bfa6f244198b802609ebb52afc58e41af586ec5d6338db3c220ad75ac683fe86b51302cd0ad078d74990f4048508c42983bdfde28d55fbe10c4e6a8aacdc66ea9a66152b9c01e2b206daca31accdebeb3d1edff04bc5d8d6cea1a35ce41428f94065eacbfda9022406ede42843b6908f9397a052dac8c8e8a03ce84bb32701cc89c547a439b8d6abd4ec3b98b5ff69e7bbcbbe97772e3d38a7683f664c55afbb9ce1f64ede5f85a58689fa79417a999559cdeb382108b027351ccab4d9406731907039a37b453798d8007af9ac48558549adf6f5f7b1b74fa14550eae92b88654a32b567f1bfb6173af89876c01ef38f8970a3a5168a6dc8fb51d219f60ceaf67a61030c2bdb8fb6f37fb03ed514f553d550680452547b53f658532eebc71e3802bb9386abcd9e6071341f4a5d671f84e23512e1213576cc395c499e66ceb10332f8b19406426ed503bf09c197ff09a8c3552d9af39f73569aca0b267e673c4186de01085fdefd358444276121526fda5a5ba177d18d1f45c31638d824d00cdca1c53d4e88ae2ccd9c020eb6048a5681bab0df28b316828ce923e3b823b937346c976cf3a3f7ef3362b463f88a8f4ea3f71a4addeca2ee1b93d0f10d5fb2320ae76995e0e8948cdb170be56dcc7b45f70e086b67fcb0a2fa1747637297c0acc62a55e100a32442bafb5aeab9ebef830e4118fd3e37771fcb50e15c14b1a9eab77121bf468b3e15484546a53af35607341af011b83f9ab0971cbe3da98b2386ae765d121f212676ac941ba7cd13574b531918f8e33f50eebdeb1927ffdd8d09e0ad0b26e535b688d96026f93f4b423c37ee7f1f910cb7b520cd4ac84f498a832f15638c3f8ee42627ac91b5aee22e180a8bc7c289b276517dc0efd4abebc0b02d2aa725a0f7a8a61ba20cebec3398209fd48de5e6cd2ef2d220d479bc0f82cb4311cc9f7a5674cc319d4eb9c340b2b6ef7db7ea981019d5e1a4fe1f0aa8d29dac5cc9e02b54eb9a0b447b340e9f2645679c603d83ccc7c7b6e5861c4a3466e2c6047205e9f29cb5d4c90479f56fd05e0e72a0a7f2998ea639831ce9a01fb69803635efc5efeb2b6f0df1fdcb27ee6d05f4eb7324fcf73f4acb4565cf969a9afa9a992e831b19896cd851b12244a34518f85ba6e877b6a4b987831122cce59cc83fe074ba03d7ff0230b152addfa5f623d7b9f0e8b845fc4249c0308f4fd9c4b3e168eee2301fc19834ab32fcbb752844da93fd7d3ff6dc52f0830d23d83438fcd879c3cd172e38489213e23b4f86c950a3bcea9051d6a2e69c9baa8ecede8e4f67f45b84695ffbff2e1f276f6077f8ec20bf3cf66612302960ae14c6b7fe581193eb7a0c3d5d181a26d251ff643bbf825c1124481f4f580dc68b581d771439a2db6f2578c457a312ca770ffc9a97fc69cd5c5af329a45e53add2f7aa2daf75511d49b064905b87beae5e494e01320739ae1bac79d00726e61746d194d1252ea4e71a863529a6979de94f203ffe65a3874e4537dbef2f494c27e0bddbe95e38b37576e462f063f893204db6785ced72e6f5779d7ef56c0efd165471cb59850d11361a634eda5ae0de0f25633d748c9fc4c9fc75799cf01c687e40aa77a7990e4081250aded457ed4b32a7110acc26c49226fca21ae1d09f2b453e78cd4b8b047a562d882ba4adece7fd23e333c25e9823fdcc9136dfc195eaef16b07398f234c7c0256f433c0a0b1a2d79f7273ec29d44640dbc2826890ff883557a87990c64aef3f2137d79429845101d3c31db553ee5b425739bf1ee6d0fc1350f43ec40e980ba7de0867836b6d5b2cf4ad99043147d3ba92025f04764cfdfbac1632cb3c30cea4941d59c8a455e43e1cbf707b03e057fa8c7844d41083ff063bc8f0ce325765de3f024d8bcf828781b0b6e83b8312f213efa0e079e85df3fad38d980dbf06f6ec5c309d43e7714947c0e90d88bf168d33c40dc8c74474f04dcb94ff8517d8c2d0695d1b70bc50c3d7b5960735f9fe6b57f9a57af131aebec9339f56fa63c7b9bbbfca3849eb30eec8609dcddacf0b303b1bf0510c4c4671af4238f51b18151c9c6c06d1772fbd59178579e010772f71e2152038fbdbdeb15cd8026b572e54a2edb0d5d61ac2528296a51b5df834e20418f36ed914ec480cea5eca1ac37a967a8993e957514446cb9c9aaf8286c31ef60a1c756c180a44269f1030faa35efbcffb2d20db984b328dd3fd01dc4eba817bd8c7073830df0bc3fbfb5c6d36a3f3e9b3f1
letter	1798317935899902
\.
COPY public.standing_approvals (project, digest, job, name, reviewer, at) FROM stdin;
study	fac27de91ac26db1f015b6a2fefcbbe503fccbf5c0fb02d41e0b0bea0e03e564	k44jgppux6e	federated	owner	1798317935.6330762
\.
COPY public.submissions (job, filename, source, spec, git, cloned_from, overrides) FROM stdin;
1	job	{"name": "train", "code": ".", "command": "sh train.sh", "secrets": ["KEY"], "queue": "vision", "resources": {"gpu": 1}, "labels": {"team": "vision"}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":".","sites":[],"name":"train","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"vision","priority":0,"preemptible":null,"labels":{"team":"vision"},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":["KEY"],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":1.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"sh train.sh","helper":false,"optional":false}}}	\N	\N	\N
2	job	{"name": "fails", "command": "echo \\u00fcnlucky; exit 3", "retries": 1}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"fails","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":1,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ünlucky; exit 3","helper":false,"optional":false}}}	\N	\N	\N
3	job	{"name": "cancelled", "command": "cd $ROTA_CHECKPOINT_DIR; cat step 2>&- && exit; echo 7 >step; echo began; sleep 600"}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"cancelled","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"cd $ROTA_CHECKPOINT_DIR; cat step 2>&- && exit; echo 7 >step; echo began; sleep 600","helper":false,"optional":false}}}	\N	\N	\N
4	job	{"name": "paused", "command": "cd $ROTA_CHECKPOINT_DIR; cat step 2>&- && exit; echo 7 >step; echo began; sleep 600"}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"paused","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"cd $ROTA_CHECKPOINT_DIR; cat step 2>&- && exit; echo 7 >step; echo began; sleep 600","helper":false,"optional":false}}}	\N	\N	\N
5	job	{"name": "held", "command": "echo approved", "queue": "careful"}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"held","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"careful","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo approved","helper":false,"optional":false}}}	\N	\N	\N
6	job	{"name": "removed", "command": "echo removed"}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"removed","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo removed","helper":false,"optional":false}}}	\N	\N	\N
7	job	{"name": "sweep", "command": "echo ::metric loss=${{ params.x }}", "sweep": {"params": {"x": [1, 2]}, "metric": {"name": "loss", "goal": "min"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"sweep","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":{"params":{"x":{"values":[1,2],"start":null,"end":null,"step":null,"min":null,"max":null,"log":false,"integer":false}},"method":null,"metric":{"name":"loss","goal":"min"},"max_trials":null,"parallel":4,"seed":0,"max_failures":"unlimited","early_stopping":null},"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ::metric loss=${{ params.x }}","helper":false,"optional":false}}}	\N	\N	\N
8	sweep gfytr26rc5k	{"name":"sweep-0","params":{"x":1},"roles":{"main":{"command":"echo ::metric loss=${{ params.x }}"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"sweep-0","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{"x":1},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ::metric loss=${{ params.x }}","helper":false,"optional":false}}}	\N	\N	\N
9	sweep gfytr26rc5k	{"name":"sweep-1","params":{"x":2},"roles":{"main":{"command":"echo ::metric loss=${{ params.x }}"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"sweep-1","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{"x":2},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ::metric loss=${{ params.x }}","helper":false,"optional":false}}}	\N	\N	\N
10	job	{"name": "workflow", "jobs": {"first": {"command": "echo ::value n=2; echo data >$ROTA_OUTPUT_DIR/data"}, "second": {"needs": "first", "command": "cat ${{ jobs.first.outputs }}/data"}, "off": {"command": "true", "disabled": true}, "last": {"needs": "first", "manual": true, "command": "echo ${{ jobs.first.values.n }}"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"workflow","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{}}	\N	\N	{}
11	job	{"name":"first","roles":{"main":{"command":"echo ::value n=2; echo data >$ROTA_OUTPUT_DIR/data"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"first","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ::value n=2; echo data >$ROTA_OUTPUT_DIR/data","helper":false,"optional":false}}}	\N	\N	\N
12	job	{"name":"second","needs":["first"],"roles":{"main":{"command":"cat ${{ jobs.first.outputs }}/data"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"second","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":["first"],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"cat ${{ jobs.first.outputs }}/data","helper":false,"optional":false}}}	\N	\N	\N
13	job	{"name":"off","disabled":true,"roles":{"main":{"command":"true"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"off","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":true,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"true","helper":false,"optional":false}}}	\N	\N	\N
14	job	{"name":"last","needs":["first"],"manual":true,"roles":{"main":{"command":"echo ${{ jobs.first.values.n }}"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"last","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":["first"],"when":"succeeded","disabled":false,"manual":true,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ${{ jobs.first.values.n }}","helper":false,"optional":false}}}	\N	\N	\N
15	the offer from south	{"project":"study","terms":{"roles":{"main":{"sites":["south","north"],"replicas":1,"ports":{},"helper":false,"optional":false}},"min_sites":2,"required_sites":[],"retries":0,"site_timeout":30.0,"may_end_early":false},"spec":{"name":"federated","roles":{"main":{"command":"echo $ROTA_SITE"}},"params":{}},"template":null,"code":null,"workflow":null,"workflow_params":{},"sources":{}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"federated","description":null,"project":"study","min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo $ROTA_SITE","helper":false,"optional":false}}}	\N	\N	\N
\.
COPY public.tallies (state, owner, queue, kind, is_top, jobs, newest) FROM stdin;
cancelled	owner	default	job	t	1	3
failed	owner	default	job	t	1	2
paused	owner	default	job	f	1	14
paused	owner	default	job	t	1	4
review	owner	careful	job	t	1	5
running	owner	default	workflow	t	1	10
skipped	owner	default	job	f	1	13
succeeded	owner	default	job	f	2	12
succeeded	owner	default	sweep	t	1	7
succeeded	owner	default	trial	f	2	9
succeeded	owner	vision	job	t	1	1
succeeded	project:study	default	job	t	1	15
\.
COPY public.tasks (job, attempt, "position", role, replica, node, gpus, state, reason, restarts, not_before, pid, pod, status, exit_code, signal, lost, failure, started_at, ended_at) FROM stdin;
1	1	0	main	0	local	[0]	succeeded		0	\N	20233	\N	\N	0	\N	f	\N	1798317930.7558544	1798317930.7844493
2	1	0	main	0	local	[]	failed	exited with code 3	0	\N	20249	\N	\N	3	\N	f	{"task": "main-0", "attempt": 1, "exit_code": 3, "signal": null, "cause": null, "summary": "main-0 exited with code 3", "last_lines": ["\\u00fcnlucky"]}	1798317930.902922	1798317930.9117422
2	2	0	main	0	local	[]	failed	exited with code 3	0	\N	20388	\N	\N	3	\N	f	{"task": "main-0", "attempt": 2, "exit_code": 3, "signal": null, "cause": null, "summary": "main-0 exited with code 3", "last_lines": ["\\u00fcnlucky"]}	1798317931.9347243	1798317931.9409285
3	1	0	main	0	local	[]	cancelled	stopped by Rota	0	\N	20391	\N	\N	143	SIGTERM	f	\N	1798317931.9770174	1798317932.0011566
4	1	0	main	0	local	[]	cancelled	stopped by Rota	0	\N	20396	\N	\N	143	SIGTERM	f	\N	1798317932.0264163	1798317932.043062
6	1	0	main	0	local	[]	succeeded		0	\N	20401	\N	\N	0	\N	f	\N	1798317932.0814476	1798317932.0834527
8	1	0	main	0	local	[]	succeeded		0	\N	20405	\N	\N	0	\N	f	\N	1798317932.1289093	1798317932.1382167
9	1	0	main	0	local	[]	succeeded		0	\N	20406	\N	\N	0	\N	f	\N	1798317932.1334493	1798317932.1363068
11	1	0	main	0	local	[]	succeeded		0	\N	20409	\N	\N	0	\N	f	\N	1798317932.1963801	1798317932.198994
12	1	0	main	0	local	[]	succeeded		0	\N	20412	\N	\N	0	\N	f	\N	1798317932.2281938	1798317932.2328367
15	1	0	main	0	local	[]	succeeded		0	\N	20541	\N	\N	0	\N	f	\N	1798317935.8236449	1798317935.8304126
\.
COPY public.template_code (name, version, path, digest) FROM stdin;
greet	1	.	146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7
\.
COPY public.templates (name, version, owner, created_at, source, about) FROM stdin;
greet	1	owner	1798317932.2653472	{"code": ".", "params": {"to": "world"}, "command": "ls; echo hello ${{ params.to }}"}	{"name": "greet", "description": null, "params": {"to": {"default": "world"}}}
\.
COPY public.tokens (hash, id, owner, name, from_sign_in, created_at, expires_at, made_with) FROM stdin;
51a19d2eddd9aa0dbea2fd9a19c7a94e319fc9d810d17c67265461359e2f35c7	312fa9da57	member	kept	f	1798317930.592824	10000000000	\N
\.
COPY public.traffic (job, peer, sent, received) FROM stdin;
\.
COPY public.tree_blobs (tree, blob) FROM stdin;
146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7	146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7
146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7	e85c20a82b13dd83ccbd0585e7ec1ec2c27e278c3cb7be31e994fc7fc2af72de
a746050856c98d0cbfdadb1a46c5b7963e673984fbd80a2e0d2261dcad16d874	cf11c9b1a58c1cbb844f83b87212679ddd9a664bb093edf49de745440004f094
a746050856c98d0cbfdadb1a46c5b7963e673984fbd80a2e0d2261dcad16d874	a746050856c98d0cbfdadb1a46c5b7963e673984fbd80a2e0d2261dcad16d874
664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2	6667b2d1aab6a00caa5aee5af8ad9f1465e567abf1c209d15727d57b3e8f6e5f
664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2	664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2
\.
COPY public.trees (digest, owner, stored_at, size) FROM stdin;
146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7	owner	1798317930.6327746	177
a746050856c98d0cbfdadb1a46c5b7963e673984fbd80a2e0d2261dcad16d874	owner	1798317930.803517	10
664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2	owner	1798317932.20719	5
\.
COPY public.unsettled_trees (digest, check_after) FROM stdin;
\.
COPY public.usage (seq, job_id, owner, queue, organisation, started_at, ended_at, gpu, cpu, memory, request) FROM stdin;
1	d7d9hq2q9he	owner	vision	\N	1798317930.7167509	1798317930.7844493	1000	1000	0	{"priority": 0, "preemptible": null, "timeout": 86400.0, "grace": 10, "submitted_at": 1798317930.6951575, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 1.0, "gpu_model": []}]}
2	pghmfe629ar	owner	default	\N	1798317930.8829446	1798317930.9117422	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798317930.8768973, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
3	pghmfe629ar	owner	default	\N	1798317931.920812	1798317931.9409285	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798317930.8768973, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
4	x55kg3f4ram	owner	default	\N	1798317931.9718332	1798317932.0011566	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798317931.9687767, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
5	gq7y8gdnhsv	owner	default	\N	1798317932.0165277	1798317932.043062	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798317932.0146432, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
6	g6weuxcxy4r	owner	default	\N	1798317932.0683308	1798317932.0834527	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798317932.0656796, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
7	tq8v2p6qzp6	owner	default	\N	1798317932.1249871	1798317932.1363068	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798317932.1195161, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
8	hf2m5ue4gsh	owner	default	\N	1798317932.124987	1798317932.1382167	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798317932.1195161, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
9	thfvc8srg95	owner	default	\N	1798317932.1726544	1798317932.198994	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798317932.1629686, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
10	js4ndf95x6u	owner	default	\N	1798317932.2195668	1798317932.2328367	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798317932.1629686, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
11	k44jgppux6e	project:study	default	\N	1798317935.6979632	1798317935.8304126	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10.0, "submitted_at": 1798317935.5556116, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
\.
COPY public.users (name, organisation, is_admin, is_admin_by_group, is_disabled, unix_user, password, uses_sso, subject) FROM stdin;
member	lab	f	f	f	\N	scrypt:32768:8fbcff6e41e8c6a0eefae15dbfc9f5c6:3cbbb9da360b57bcc606777a9b32e132fd7f25f2ecfc4e5acdfcb371871dc1ed	f	\N
former	\N	f	f	t	\N	\N	f	\N
\.
SELECT pg_catalog.setval('public.audit_seq_seq', 33, false);
SELECT pg_catalog.setval('public.events_seq_seq', 66, false);
SELECT pg_catalog.setval('public.jobs_seq_seq', 16, false);
SELECT pg_catalog.setval('public.outbox_seq_seq', 1, false);
SELECT pg_catalog.setval('public.usage_seq_seq', 12, false);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkey PRIMARY KEY (version_num);
ALTER TABLE ONLY public.attempt_secrets
    ADD CONSTRAINT attempt_secrets_pkey PRIMARY KEY (job);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (job, attempt);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.environments
    ADD CONSTRAINT environments_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (owner, key);
ALTER TABLE ONLY public.invitations
    ADD CONSTRAINT invitations_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.labels
    ADD CONSTRAINT labels_pkey PRIMARY KEY (job, key);
ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.letters
    ADD CONSTRAINT letters_pkey PRIMARY KEY (peer, topic);
ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_pkey PRIMARY KEY (name, queue, role, from_sign_in);
ALTER TABLE ONLY public.metric_marks
    ADD CONSTRAINT metric_marks_pkey PRIMARY KEY (job, attempt, task);
ALTER TABLE ONLY public.metric_points
    ADD CONSTRAINT metric_points_pkey PRIMARY KEY (job, attempt, task, name, "offset");
ALTER TABLE ONLY public.names
    ADD CONSTRAINT names_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.needs
    ADD CONSTRAINT needs_pkey PRIMARY KEY (job, needed);
ALTER TABLE ONLY public.node_marks
    ADD CONSTRAINT node_marks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.organisations
    ADD CONSTRAINT organisations_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.peers
    ADD CONSTRAINT peers_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.project_sites
    ADD CONSTRAINT project_sites_pkey PRIMARY KEY (project, site);
ALTER TABLE ONLY public.projects
    ADD CONSTRAINT projects_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.purged_jobs
    ADD CONSTRAINT purged_jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.record
    ADD CONSTRAINT record_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.samples
    ADD CONSTRAINT samples_pkey PRIMARY KEY (job, attempt, task, second);
ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (owner, name);
ALTER TABLE ONLY public.site
    ADD CONSTRAINT site_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.standing_approvals
    ADD CONSTRAINT standing_approvals_pkey PRIMARY KEY (project, digest);
ALTER TABLE ONLY public.submissions
    ADD CONSTRAINT submissions_pkey PRIMARY KEY (job);
ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (state, owner, queue, kind, is_top);
ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (job, attempt, "position");
ALTER TABLE ONLY public.template_code
    ADD CONSTRAINT template_code_pkey PRIMARY KEY (name, version, path);
ALTER TABLE ONLY public.templates
    ADD CONSTRAINT templates_pkey PRIMARY KEY (name, version);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.traffic
    ADD CONSTRAINT traffic_pkey PRIMARY KEY (job, peer);
ALTER TABLE ONLY public.tree_blobs
    ADD CONSTRAINT tree_blobs_pkey PRIMARY KEY (tree, blob);
ALTER TABLE ONLY public.trees
    ADD CONSTRAINT trees_pkey PRIMARY KEY (digest, owner);
ALTER TABLE ONLY public.unsettled_trees
    ADD CONSTRAINT unsettled_trees_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (name);
CREATE INDEX audit_by_actor ON public.audit USING btree (actor, seq);
CREATE INDEX events_by_job ON public.events USING btree (job, seq);
CREATE INDEX idempotency_keys_by_job ON public.idempotency_keys USING btree (job);
CREATE INDEX jobs_by_code ON public.jobs USING btree (code) WHERE (code IS NOT NULL);
CREATE INDEX jobs_by_environment ON public.jobs USING btree (environment) WHERE (environment IS NOT NULL);
CREATE UNIQUE INDEX jobs_by_id ON public.jobs USING btree (id);
CREATE INDEX jobs_by_model ON public.jobs USING btree (model) WHERE (model IS NOT NULL);
CREATE INDEX jobs_by_name ON public.jobs USING btree (name, seq, owner, queue);
CREATE INDEX jobs_by_name_and_parent ON public.jobs USING btree (name, parent) WHERE (parent IS NOT NULL);
CREATE INDEX jobs_by_outputs ON public.jobs USING btree (outputs) WHERE (outputs IS NOT NULL);
CREATE INDEX jobs_by_parent ON public.jobs USING btree (parent, seq) WHERE (parent IS NOT NULL);
CREATE INDEX jobs_by_project ON public.jobs USING btree (project, seq) WHERE (project IS NOT NULL);
CREATE INDEX jobs_by_removal ON public.jobs USING btree (removed_at) WHERE (removed_at IS NOT NULL);
CREATE INDEX jobs_by_state ON public.jobs USING btree (state, owner, queue, kind, seq, parent, removed_at);
CREATE INDEX jobs_reviewed ON public.jobs USING btree (owner, seq) WHERE (approval IS NOT NULL);
CREATE INDEX jobs_uncounted ON public.jobs USING btree (reports_to) WHERE (reports_to IS NOT NULL);
CREATE INDEX labels_by_key ON public.labels USING btree (key, job);
CREATE INDEX labels_by_value ON public.labels USING btree (key, value, job);
CREATE INDEX needs_by_needed ON public.needs USING btree (needed);
CREATE INDEX outbox_by_job ON public.outbox USING btree (job);
CREATE INDEX record_by_hash ON public.record USING btree (hash);
CREATE INDEX template_code_by_digest ON public.template_code USING btree (digest);
CREATE INDEX tokens_by_owner ON public.tokens USING btree (owner);
CREATE INDEX tree_blobs_by_blob ON public.tree_blobs USING btree (blob);
CREATE INDEX usage_by_end ON public.usage USING btree (ended_at);
CREATE UNIQUE INDEX users_by_subject ON public.users USING btree (subject) WHERE (subject IS NOT NULL);
CREATE TRIGGER tally_gone AFTER DELETE ON public.jobs FOR EACH ROW EXECUTE FUNCTION public.tally_gone();
CREATE TRIGGER tally_moved AFTER UPDATE ON public.jobs FOR EACH ROW WHEN (((old.state <> new.state) OR ((old.removed_at IS NULL) <> (new.removed_at IS NULL)))) EXECUTE FUNCTION public.tally_moved();
CREATE TRIGGER tally_new AFTER INSERT ON public.jobs REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION public.tally_new();
ALTER TABLE ONLY public.attempt_secrets
    ADD CONSTRAINT attempt_secrets_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.idempotency_keys
    ADD CONSTRAINT idempotency_keys_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.labels
    ADD CONSTRAINT labels_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.metric_marks
    ADD CONSTRAINT metric_marks_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.metric_points
    ADD CONSTRAINT metric_points_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.needs
    ADD CONSTRAINT needs_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.project_sites
    ADD CONSTRAINT project_sites_project_fkey FOREIGN KEY (project) REFERENCES public.projects(name) ON DELETE CASCADE;
ALTER TABLE ONLY public.samples
    ADD CONSTRAINT samples_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.standing_approvals
    ADD CONSTRAINT standing_approvals_project_fkey FOREIGN KEY (project) REFERENCES public.projects(name) ON DELETE CASCADE;
ALTER TABLE ONLY public.submissions
    ADD CONSTRAINT submissions_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.traffic
    ADD CONSTRAINT traffic_job_fkey FOREIGN KEY (job) REFERENCES public.jobs(seq) ON DELETE CASCADE;
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_organisation_fkey FOREIGN KEY (organisation) REFERENCES public.organisations(name);

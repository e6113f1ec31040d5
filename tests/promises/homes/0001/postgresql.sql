CREATE FUNCTION public.grams_of(text) RETURNS text[]
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$SELECT ARRAY(SELECT substr($1, at, 3) FROM generate_series(1, length($1) - 2) AS at)$_$;
CREATE FUNCTION public.name_gone() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN DELETE FROM names WHERE name = old.name AND NOT EXISTS (SELECT 1 FROM jobs WHERE name = old.name); RETURN NULL; END $$;
CREATE FUNCTION public.name_new() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN INSERT INTO names (seq, name, folded) VALUES (new.seq, new.name, lower(new.name))
        ON CONFLICT DO NOTHING; RETURN NULL; END $$;
CREATE FUNCTION public.tally_gone() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN 
    DELETE FROM tallies WHERE state = old.state AND owner = old.owner AND queue = old.queue AND kind = old.kind AND is_top = (old.parent IS NULL) AND old.removed_at IS NULL AND jobs = 1;
    UPDATE tallies SET jobs = jobs - 1, newest = CASE WHEN newest <> old.seq THEN newest ELSE coalesce((
        SELECT seq FROM jobs WHERE state = old.state AND owner = old.owner AND queue = old.queue AND kind = old.kind AND (parent IS NULL) = (old.parent IS NULL) AND removed_at IS NULL
        ORDER BY seq DESC LIMIT 1
    ), 0) END WHERE state = old.state AND owner = old.owner AND queue = old.queue AND kind = old.kind AND is_top = (old.parent IS NULL) AND old.removed_at IS NULL; RETURN NULL; END $$;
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
    newest = CASE WHEN excluded.newest > tallies.newest THEN excluded.newest ELSE tallies.newest END; RETURN NULL; END $$;
CREATE FUNCTION public.trait_gone() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN INSERT INTO traits (trait, is_top, value, state, owner, queue, kind, folded, jobs)
        SELECT trait, is_top, value, state, owner, queue, kind, lower(value), -count(*) FROM (SELECT 'name' AS trait, name AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT old.name AS name, old.project AS project, old.labels AS labels, old.removed_at AS removed_at, old.parent AS parent, old.state AS state, old.owner AS owner, old.queue AS queue, old.kind AS kind) AS job  WHERE removed_at IS NULL UNION ALL SELECT 'project' AS trait, project AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT old.name AS name, old.project AS project, old.labels AS labels, old.removed_at AS removed_at, old.parent AS parent, old.state AS state, old.owner AS owner, old.queue AS queue, old.kind AS kind) AS job  WHERE removed_at IS NULL AND project IS NOT NULL UNION ALL SELECT 'label' AS trait, label.key AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT old.name AS name, old.project AS project, old.labels AS labels, old.removed_at AS removed_at, old.parent AS parent, old.state AS state, old.owner AS owner, old.queue AS queue, old.kind AS kind) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'label' AS trait, label.key || '=' || label.value AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT old.name AS name, old.project AS project, old.labels AS labels, old.removed_at AS removed_at, old.parent AS parent, old.state AS state, old.owner AS owner, old.queue AS queue, old.kind AS kind) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'removed' AS trait, '' AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT old.name AS name, old.project AS project, old.labels AS labels, old.removed_at AS removed_at, old.parent AS parent, old.state AS state, old.owner AS owner, old.queue AS queue, old.kind AS kind) AS job  WHERE NOT removed_at IS NULL) AS each_trait GROUP BY trait, is_top, value, state, owner, queue, kind
        ON CONFLICT (trait, is_top, value, state, owner, queue, kind) DO UPDATE SET jobs = traits.jobs + excluded.jobs;DELETE FROM traits WHERE jobs = 0; RETURN NULL; END $$;
CREATE FUNCTION public.trait_joined() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN INSERT INTO traits (trait, is_top, value, state, owner, queue, kind, folded, jobs)
        SELECT trait, is_top, value, state, owner, queue, kind, lower(value), count(*) FROM (SELECT 'name' AS trait, name AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT new.name AS name, new.project AS project, new.labels AS labels, new.removed_at AS removed_at, new.parent AS parent, new.state AS state, new.owner AS owner, new.queue AS queue, new.kind AS kind) AS job  WHERE removed_at IS NULL UNION ALL SELECT 'project' AS trait, project AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT new.name AS name, new.project AS project, new.labels AS labels, new.removed_at AS removed_at, new.parent AS parent, new.state AS state, new.owner AS owner, new.queue AS queue, new.kind AS kind) AS job  WHERE removed_at IS NULL AND project IS NOT NULL UNION ALL SELECT 'label' AS trait, label.key AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT new.name AS name, new.project AS project, new.labels AS labels, new.removed_at AS removed_at, new.parent AS parent, new.state AS state, new.owner AS owner, new.queue AS queue, new.kind AS kind) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'label' AS trait, label.key || '=' || label.value AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT new.name AS name, new.project AS project, new.labels AS labels, new.removed_at AS removed_at, new.parent AS parent, new.state AS state, new.owner AS owner, new.queue AS queue, new.kind AS kind) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'removed' AS trait, '' AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT new.name AS name, new.project AS project, new.labels AS labels, new.removed_at AS removed_at, new.parent AS parent, new.state AS state, new.owner AS owner, new.queue AS queue, new.kind AS kind) AS job  WHERE NOT removed_at IS NULL) AS each_trait GROUP BY trait, is_top, value, state, owner, queue, kind
        ON CONFLICT (trait, is_top, value, state, owner, queue, kind) DO UPDATE SET jobs = traits.jobs + excluded.jobs; RETURN NULL; END $$;
CREATE FUNCTION public.trait_left() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN INSERT INTO traits (trait, is_top, value, state, owner, queue, kind, folded, jobs)
        SELECT trait, is_top, value, state, owner, queue, kind, lower(value), -count(*) FROM (SELECT 'name' AS trait, name AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT old.name AS name, old.project AS project, old.labels AS labels, old.removed_at AS removed_at, old.parent AS parent, old.state AS state, old.owner AS owner, old.queue AS queue, old.kind AS kind) AS job  WHERE removed_at IS NULL UNION ALL SELECT 'project' AS trait, project AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT old.name AS name, old.project AS project, old.labels AS labels, old.removed_at AS removed_at, old.parent AS parent, old.state AS state, old.owner AS owner, old.queue AS queue, old.kind AS kind) AS job  WHERE removed_at IS NULL AND project IS NOT NULL UNION ALL SELECT 'label' AS trait, label.key AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT old.name AS name, old.project AS project, old.labels AS labels, old.removed_at AS removed_at, old.parent AS parent, old.state AS state, old.owner AS owner, old.queue AS queue, old.kind AS kind) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'label' AS trait, label.key || '=' || label.value AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT old.name AS name, old.project AS project, old.labels AS labels, old.removed_at AS removed_at, old.parent AS parent, old.state AS state, old.owner AS owner, old.queue AS queue, old.kind AS kind) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'removed' AS trait, '' AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT old.name AS name, old.project AS project, old.labels AS labels, old.removed_at AS removed_at, old.parent AS parent, old.state AS state, old.owner AS owner, old.queue AS queue, old.kind AS kind) AS job  WHERE NOT removed_at IS NULL) AS each_trait GROUP BY trait, is_top, value, state, owner, queue, kind
        ON CONFLICT (trait, is_top, value, state, owner, queue, kind) DO UPDATE SET jobs = traits.jobs + excluded.jobs;DELETE FROM traits WHERE jobs = 0; RETURN NULL; END $$;
CREATE FUNCTION public.trait_new() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN INSERT INTO traits (trait, is_top, value, state, owner, queue, kind, folded, jobs)
        SELECT trait, is_top, value, state, owner, queue, kind, lower(value), count(*) FROM (SELECT 'name' AS trait, name AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT new.name AS name, new.project AS project, new.labels AS labels, new.removed_at AS removed_at, new.parent AS parent, new.state AS state, new.owner AS owner, new.queue AS queue, new.kind AS kind) AS job  WHERE removed_at IS NULL UNION ALL SELECT 'project' AS trait, project AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT new.name AS name, new.project AS project, new.labels AS labels, new.removed_at AS removed_at, new.parent AS parent, new.state AS state, new.owner AS owner, new.queue AS queue, new.kind AS kind) AS job  WHERE removed_at IS NULL AND project IS NOT NULL UNION ALL SELECT 'label' AS trait, label.key AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT new.name AS name, new.project AS project, new.labels AS labels, new.removed_at AS removed_at, new.parent AS parent, new.state AS state, new.owner AS owner, new.queue AS queue, new.kind AS kind) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'label' AS trait, label.key || '=' || label.value AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT new.name AS name, new.project AS project, new.labels AS labels, new.removed_at AS removed_at, new.parent AS parent, new.state AS state, new.owner AS owner, new.queue AS queue, new.kind AS kind) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'removed' AS trait, '' AS value, job.parent IS NULL AS is_top,
        state, owner, queue, kind FROM (SELECT new.name AS name, new.project AS project, new.labels AS labels, new.removed_at AS removed_at, new.parent AS parent, new.state AS state, new.owner AS owner, new.queue AS queue, new.kind AS kind) AS job  WHERE NOT removed_at IS NULL) AS each_trait GROUP BY trait, is_top, value, state, owner, queue, kind
        ON CONFLICT (trait, is_top, value, state, owner, queue, kind) DO UPDATE SET jobs = traits.jobs + excluded.jobs; RETURN NULL; END $$;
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
CREATE TABLE public.early_letters (
    peer text NOT NULL,
    project text NOT NULL,
    number bigint NOT NULL,
    at double precision NOT NULL,
    size integer NOT NULL,
    topic text NOT NULL,
    body text NOT NULL
);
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
CREATE TABLE public.former_sites (
    project text NOT NULL,
    site text NOT NULL
);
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
    seq bigint NOT NULL,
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
CREATE TABLE public.questions (
    project text NOT NULL,
    asked bigint NOT NULL,
    answered bigint NOT NULL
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
CREATE TABLE public.traits (
    trait text NOT NULL,
    is_top boolean NOT NULL,
    value text NOT NULL,
    state text NOT NULL,
    owner text NOT NULL,
    queue text NOT NULL,
    kind text NOT NULL,
    folded text NOT NULL,
    jobs bigint NOT NULL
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
1	1	\\x7801a5546d6fa24010fe2b663f9782daabb6c97d40582b27b284975eafd26c50b94aab6058eccb19fefbed0c3dd49cdf8cc62ccf8ccf3cf3cc2c3b52c6e25590dbd67447b2789dc81359c769a668e4a245e2e2f90d6244dd8a429da5993a8bc51222ca1c7ec5b2551632fbb2068bbc8cc993c4dff3e275911640a696eb8d0a01459479912c9465be4ed42c2fcaa58ac7977c26d44ff8be2437ef2f6f37c51fb57d596b5081080a2519e8d811f75730624ee80cc2e1907ad4840a6d486013973be18407238feaa6dfe093b17d12672e7506b6ee9f0c4a22fae07a2763c11061cb093c9db9ffd5fbc93cdbe4bef548f712743fa01ed74dd343acd3bbd4e407654fea98cbbc00629d4e5feb433b2e0db8e33093ee3b01e82bfd24d541fc249d673ede73ea982e93da8f84dc1e95c53c0b9d3d188982725196eb3183bbb223d0d774297d319833b4ee00d94564beda8a322922722b1f608c789e46a4fdaf7f2cdb8bc8537511e11ad6b9e5e72691a7fd9f6434cd16c98704b5aa02773cdd194319dc51d42495f023d466866e1f43773663dc67c6581a690d1d7d82e25739301aa1a97393de5b06e5cc33294eca352c3e087d2ecd80a22cd0f90f36804759fbc09b26aa07019db8b5b90de8311b0bc14637a0e598f4a16901a95d4a3d9cb6f40b7265bb53795ce6a2443b1adf22221dd9c80b2424beabaa27f4043bb8b77c6b60d3af4e900d3dc2022c0cdc30e0a685cd9d772ff36db9d996a2e9c71851638c9b7516ff7c99cc5f37799a1d508f981f0caddac3f3448395bfd355d2a80e747f8c269dc75bbf42e520e496ac5251a6d9b390b3ddd52b73a8bf99614bacf2527c6f47fb9568c4c0f05b5aabc995399564c6894bda29dcd6de450b2f2d949ce57909abd4d3929bdeec5b57e968d7d7cad5a2bb50e25e7faeb4fbd79dfed5bc3bef743552fd05fdaeb5bd
2	1	\\x7801a5546173a23010fd2b4c3e9782d856ebcd7d408895130913a0d7ab743288b4722a38245edb71f8ef97841eea9cdf1c1d27bc5ddfbe7dbb610f584257140c94d91e14c926e327b049f242d5c1950292eaed8f88016d472b6d9e17da3ca14b115153f19ba5cb528977bafe9a16eb5dbafafca6641f3953ba2258952c012ffcf05e56ab455e096a8d6db69a08a8949555b65097e526d38ab2624b4d1e7f9773aabdbdf36f9abd16bd5b8351ad73dd28d204912c5b08557be0ff0ac7c88bbc61341a410c6d51a12312d0d4275e3425e11843d30e5a7c3a71cfe2c887ded03583b3414e049f7c7c36168e24ec78213691ff5fbd9f08bb36099c677890600621c4c4b46d2c31a377adf38f943d6d623ec2a1881946bf23c7e0c390781eb2e1a113017da59fa53a8a9fa5c3f6f323819eed23aefd44c8e0a4accc73a4b3472351a55c29cbc7c8223eef48e86bbbe4be58c81b390f02d9c7205def28cbaa180cf88318a33ccf62d0f9d7bf28abdfc7e0a5be8ae55236b9ec739bf1d3e14f3c9a178bec83837a5d8b6163d39b883207abb8127282bac832dd53e8c1458804c89a70239d91674ea5f8752918adc836890d1f1d0b12846d2827e55b0e194601e16688a22834c90f34148fbcf691376dd40c4338f51b735b10235716121bdd828e67c3a7b60549ed4388e5b4b95f2297b73be3c7654999b4a3f52d06dc912dbf4094e3fbba7e919ec80e1e9dc019baf0ab13c9d6964451e84721b11dd9db65d7b2dcb1ed8ed196db1a436b2217eb22fe7499a5ab6d991747d463148423a7b1f032d1c2c9d77c9db5aa433398488f2ee36ddea77c0e7c49d6396579f146f968f7cdc61ceb6f47a8d075c9e8f74e7cd888568c98bda22b6d2ecfa939b31c38a79dc95b73a5c83b2b4acecb92894deae9d97d6f7edb550dfdee4ebd5974176ad2eba76aa77f67f46fd26e6a747550ff0576e7b6ad
2	2	\\x7801a5545d73a23014fd2b4c9e4bf9b0ad6e77f60121aeac489800dd6ea59341a49555c12171db8ec37fdf247451677d73749c70eef5dc73cfbd610f584a5714dc2bb33d28d34dce4f609316a5aa832b05a4f5eb1f1103da8ed6dabc28b5794a9722a266e237cf969592ec74fd252bd7bb6cf5f155c9df0ba6f444b0ae580a9ef9e1adaa578ba216d41adb6c35115029abea7ca12eab4dae9555cd969a3cfeaee6547b7de3df2c7f29fbb726a39a79dd2ad204912c5b0a557b10fc8ac6c88ffd613c1a410c1d51c11009681a103f9e92688ca1e5841d3e9d78677114407fe859e1d92027828f013e1b8b461276fd085b28f8afde4f843d8784ee133c48b0c2086262390e9698d9bfd6f947ca9eb6b100e148c44c736098a29d0046c4f791030f9d08e833fd2cd551fc2c1d769e1e08f49d0071ed2742ee4fcaca3c573a7b3412f5202bc0c82601ef48e8ebbae4bed8c81fb9df05b24f40b6de5196d709b8e70f628cf23c4b80f1af7f59d648c0737395c8a56c73d9c736e7a7c39f78b42817f93b07f5a611ee60cb9f88327263a5555c0939413d645bde29f4dd438884c89e7023dd916f4da5f8752518edd8b188031f5c1b12841d282715d82e19c621e16688a228b2c80f34148fbcf691375dd48a22380dda497620469e2c2436ba035ddf818f5d0b923a8010cb6973bf442e6f77c68fcb8a326947e75b02b8235b7e8128c7f74df32c3d911d3cb8a13bf4e0672792ad2b89e2288823e2b8b2b7cbae65b563db1da31db73d86f6442ed645fcd932cf56dbaa288fa8c7288c466e6be165a285932fc53aef54475638911e5dc6dbbe4ff91cf892ac0bca8af295f2d1eedb8d39d6df8d50a1eb8ad16f4672d8884e8c98bda22b5d2ecf6938b31c38a79d89cb6a5c29f2ce8a92f3aa626293fa7afea53fbfeda9a67e77a7de2c7a0b35ed0f32d518dc99839bac97993d1d347f018591b6ad
3	1	\\x7801a554f16f9a5010fe570859fa5329a89dba366b82f0ac4ce49107765db52188b432150ce0dacef8bfefeeec50337f5a23318fbbe3bbefbebb7b1bb90c8b79215f49a38d9c86cb184ef2324c524593cf2539cc9f7fa14f56d745ae4e92549d84c50c3d4a84ffd154fa24b8af07468f197d975b8e1f9896b896a2b0948a325e49f59b33453a3b93e2d7a4bc96e26896492de9065def6f93f8394cafa56211437453a3b4795686f223e0bf64f97c9ae4484a2d972b151d4a5166793c5566d93256d32c2f672a1d7f6693425da7f0ccdbe9d3cbefb769a8d62e76b5a8088484e314ebd9c8ee0fbfc79da1d31976bb4c301333d430800fdcc0190e02bf27986e7a957dd0b74fdab9cb9c8ead7b279d00c4ee5d71d2e777c90c8a099dbbffe4fbce856d069ef5c0f61474cf6722d04d5390addebad0e047b4073b9fcb858fbe7abd5dbbc4725ce6078ec34db6af044defe127a10efc27e184f9701730c7a46e1f11b93a4a4b7116297bd01285e8122d57702370a122e4575509ba18dce95ab768d98ce568b18669c9c7f215bc601be93c1acbb5bff553dac6587edc9e8f699c77b1e5db2a86d3fe23f026e9347e05a3b6dda23a4277fa9886868e380193e0c86a7343b78f4db736e781c78d3e0869751d7d40e41719221a43530f4c7667192ce0c264d429d7b082ced00b400c4c8afbf28d77f015721f68537975df6703973a4972d12782db940827ba8ab41c93dd5725509ccb98a06e835e180be58ee038cb8a92e4a8741bcba0c80a16a800fb66bb7d244da8823bcbb33a367baf84d0aa947ce8bb435a73ccfbb1b5ccd6e56a5d1615f6f135f2dff8d12c8ee6ab2c490fa07bdcf3bbd64ec28f9146259f92455cb1f675af4f1a7d0c777713431f604816495126e97301126c761373c8bf6a215c9b59597cad8df7135191c1de4b9a54c542cc1690a9e1003bc2656d9c4bb4b398729265252aded2e22fadc9e78652d79a4de572da982a61ab1d29b576b3debe8c1a51bda1c9db3fdacecae5
4	1	\\x7801a554ef6f9a6010fe570859faa914d4fa636dd604e1b5329197bc60d7551b82c82aad82035cbb18fff7dd9d1d6ae6a73512f372773cf7dc7377ef462ec3e2a590afa4f1464ec3650c27791926a9a2c9e7921ce64fbfd027abeb2257a749aa4ec3628e1e25c2ff68267d12dcd703a3cf8c81cb2dc70f4c4b5c4b51584a4519afa4facd99229d9d49f15b525e4b7134cfa4b67483aef7b769fc14a6d752b18821baa551da3c2b43f911f05fb3fc6596e4484a2d972b151d4a5166793c53e6d93256d32c2fe72a1d9fb369a1ae9bf0cc5f67c573faf379a5d62e76b5a8088484e314ebd9c8ee77bfcf9d91d31df57a4c301333d430800fddc0190d03bf2f986e7a957d38b04fdab9cb9caead7b279d00c4ee5d71d2e7f7c80c8a099dbbffe4fbc6856d069ef5c0f61474cf6722d04d5390addebed0e047b4873b9fcb858fbe7abd536b61392ef303c7e126db5782a6f7f0935007fe9370c27cb80b986352b78f885c1da5a5388b943d6889427489962bb811b85011f2abaa045d0ceef4ac5bb46c2672b458c3b4e413f90a5eb08d741e4fe4dadffa296d73223f6ecf2734cebbd8f2f72a86d3fe23f026e92c7e03a3b6dda23a4277069886868e380193e0c86a7343b78f4db736e781c78d010869f51c7d48e41719221a23530f4c7667192ce0c264d429d7b082eec80b400c4c8afbf29577f115721f68537975df6743973a4972d12782db940827ba8ab41c93dd5725509ccb98a06e835e180be58ee138cf8a92e4a8749bc8a0c80a16a800fb66bb7d244da8823bcbb3ba367baf84d0aa947ce4bb235a73ccfbb1b5ccd6e56a5d1615f6f135f2dff8d13c8e5e5659921e40f7b9e7f7ac9d841f238d4afe481671c5dad7bd0169f431dcdd4d0c7d802159244599a44f0548b0d94dcc21ffaa85706d6665f1a536d94f4445067b2f6952150b315b40a68603ec1897b5792ed1ce62ca699695a8785b8b3fb7a7cd8652d75a2de572d6982961bb1329b54eabdeb98c1a51bda1c9db3f3895c9aa
6	1	\\x7801a5546173a23010fd2b4c3e9782daabb633f70121564e241908bd5ea59341e42aad128760cf8ec37fbf24f450e7fce6e838e1edfaf6eddb0d7b5025fc9d837b6db60745b2cec409ac93bcd04d70a581a47cfd9031606c7969ccf3c298277c29237a2a7fb374c9b4325bb38f6c219f4b5625e0451cfeb0f27d919792cda8d61b4306745eb1325be84bb6ce8c8295d5d250c73736e7c66e27bebbdd0d2fefde3eb746e7ba1161482255a99042f600ff2263e447fe301a8d60001d59a12313d014533f9a52320ea0e5842d3e9d78677184a13ff4acf06c5010c1271c9c8d9191825d9f0416c2ffd5fb8902cfa1a1fb0c0f12ac90c0805a8e1328acdbbf36c547c99e36318c022263ddeea03390ed6048a8ef23071e3a91d057fa59aaa3f859bac0797ea4d0773012da4f84dc9f945579ae72f66824ba92ab64e100d9148b8ea4beb64be18b8dfc91fb20917d0cd2d596575919837bf120c7a8ceb31874fef5afcaf663f0525fc56a0f9bdcea739389d3e14f229a178b6c2740b3aea53b81e54f6419b5a44a9350424f500fd996770a3d7808d110d91361a43bf2ada912bf6292d18e1c8b3af0d1b521458103d5a4b0edd261145261862c8a88457fa0a17c14b58fbc69a31621708a1b735b30409e2a2437ba055ddf814f6d0b8a1a4318a8690bbf64ae6877268e4bc62b6547eb5b0c84231b7181b8c0f775fda23c511d3cbaa13bf4e057278aad2d89228223421d57f576d9b564db6ab3ad78cb6d8fa13d518b75117fbaccd2f70dcb8b23ea310ac9c86d2cbc4cb474f277beca5ad5c40a27caa3cb789b57a89883589255ceabbc78e562b4fb66638ef5b723d4f88a55fc7b273e6c442b46ce5e33b53657e4d482590d5cd0cee465ed5f69eaceca9273c62ab9497d33bbebcfbff5f4ae797babdf2c7a0b3de90f52bd33b8ed0e6ed25edaed99a0fe0bbf33b6ec
8	1	\\x7801a554616fa24010fd2b64731fcb21da566bd20f086be544962cd0eb559a0d22ad5c95352c5eef42f8efb7bbf656cdf9cd68ccfa6678f3e6cd2c0da853f6cec0509b37a04c37393f814d5a947a075c6920adde7e89183076ac321645692c52b612113d13bf79b6a2da70b8c9ebaac8b43565ec3e015f1a8c228b603826669b009157d13a052ffcf041abf76551892a46bdd91a22a0b39a56f9525fd14d6e94b4aa57863cfea40b667cdcf0ef62b31cf4b2d7c5ca30bfeec51982482a2885c006043fa209f2637f148fc7104347543045029a05c48f67249a606839a1c26753ef2c8e02e88f3c2b3c1be444f029c06763d158c2ae1f610b05ffd5fb8eb0e790d07d8607095618414c2cc7c112ebf6bf76f847ca9eed6301c2918875bb83ae9c480023e2fbc881874e04f4997e96ea287e960e3bcf8f04fa4e80b8f61321c393b232cf95ce1e8d449772a5ac00239b04bc23a14f75c97db1913f761f04d224205bef589d570918f23f628cf23c4f80f9af7f51d6bc4bc04b7b95c8fddce7d67fb6393f1d1ee2d1a25ce6bf39d8695b316c6cf95351e6601557424e500fd996770a3d78089110d9536ea43bf6ad9914bfa682d18e1d8b38f0d1b52141d881725281ed92511c126e8628aab65df52ca16f682432b89c23bbd4035614c159b0f75b811879b2b6587205babe039f5457923a8010cb05e0168a5ceec09c1f5794d5d221656502b8495b7ea718c79bb67d9136c9a61eddd01d79f0b339c9a64aa2380ae28838ae6cf7b29b4a77f5765733c56d4fa03d95bb76117fb6cab3f72d2dca23ea090aa3b1bbb7f032d1c2c9d7629d2bd591154ea54797f1eedfb67c0e7c6fd605ab8bf28df1d136fb253ad6af46a8b135add9bd991c36428911b3d73a9acae5392d679603e7b4737991ae34798d45c905a5b5d8a47e27bfeb2f6e7a7ab7737bab5f2f7b4b3ded0f32dd1cdc7607d7592febf63aa0fd0bc1cfbc64
9	1	\\x7801a554618f9a4010fd2b64d38fc721783dadc97d40584f2ab264c1ebf5e4b251a4273d05c3aeb58de1bf7777bca2a67e331ab3be19debc7933cb1e89197fe7a8a74df7a898ad337942eb595ee82d74a3a159f5f64bc590b1e59531cf0b633ee34b15d153f59ba5cb52ebf5d699a8f2545b959c3f24e8d39e92d866140f98592748e555a598a15779d895d5fb22af541543ac37860ae85c9455b6d097e53a338ab2124b038e3fcb39377673f92d76dbf64efce44bc3bc3d88331411282894c03d0abfc743124c82fe6430c014bbaa82a912c83864c164cce221c5b61b35f878e45fc4498883be6f47178392083f87f4622c1e00ec0531b549f85fbd6f84fa2e8bbc177c94604731a6cc765d0a98d5b96dc90fc81e1f6221a1b18a5956d7b2543b218e591010171f3b51d047fa45aa93f8453aeabe3c311cb82191dacf84f4ceca429e07ce9e8c4407b9202ba4c461a1ec48e96bba94be382418788f0ad927285d6db9c8aa04f5e41f3546384f1364feeb1fca9a097aad6f12d8cf43aef8b3c9e4e9f8908ce6c522fb2dc1565d2b77a81d8c5419585ed02495b033d4278eed9f438f3e212c22ce481ae90d027b0ce257a5627426aecd5cfce4399811ea629854e878ac3f89983443156db65d95862901f495f45586c44eec6a1eb0e3188fc383df0d48890fb5d59237a017b8f8b9e90aa8438c292c80b450e54a07a6f2b82cb900871a2b13244ddac83bc525beafeb57b0099a7af222afefe38fe680ad29492671388999eb41bbd7ddd4722b365bc11b6e67889d11ecda55fce9324bdf37655e9c500f49140fbc8385d789564efec85759a33ab6a31178741defe16d2be720f766957391176f5c8e767f58a253fdcd0835be2a057f3093e3463462d4ecb596d6e4ca9c5a32c3c025ed54dd5ff346836bac4acecb52a84deab4b22f9df9e7b66eb5eeeff5bb457ba1cf3add5437bbf756f72e6da756bb85eabff6b2c24f
11	1	\\x7801a554616fa24010fd2b84dcc75214db6abdf41284b572224b16ecf5aacd0691abb40a86c5b617e37fbf99a5879af3d3351a5ddf8c6fdebc9965ab969178116a57996cd52c5a25705257519a690df54c51a3e2e91563aabe11853e4b337d16890546b4183f9378912bddee6bb4dc244a76637c5524328fca48f9f685d1d0e4741cfae390db0ed311c67f15397c3fc2e12d2f5ee6698135f572b5d631a089322f92b9b6c857899ee545b9d0e5f1399f09fdf912de62f11c6dde3bd7ef7af3bc92aa2391d493a1dcadeaff0c07d41b7bbd71bf4f18b1b1421313e8c8e7de78c4c30123a61dd4f868e89ec4a94fbc9e6b0627834044ee7d763216f625ec782133a9ff4fbd1f94b9360f9c07b29760062161dcb46d2631a37dde8097943daa623e6521c60ca3635c603b3e09b9e7519bec3b41e823fd24d541fc241db31fee38f16c9f82f62321dda3b232cf91ce1e8c449372a52c9f518bfbd011eaabbb045f2ceaf59d5b44b653355e6e44991453b50b3f708cf23c99aacdbffdcbb2ada9fab83b9bca6dad72cbdfeb044efb3f4134cde6c93b808ddd0edd61a637c4327295a52650c28f50975aa67b0cddba94f2805a4330d2e97be6488a5fe6c8688d6d93dbe4ceb108a7cc267252bee5f0de38e0600616c5a5ff4e7bf8136a1f785347cd302423bf32b70619756521dce81a743c9bdcd72d486a9f1026a70d7e612eb43b81e32217a5b4a3f66daa82236bb84002f0ed6ef7283d911ddc3981d373c9472792ad2eb9bfaf58f773d732df94eb4d296a6e6b40aca15c2c7c1efc377fbc48e297759e6607d4031a847da7b2f073a2d1c95fe932a955876630941e7d8eb77ad0c21c604996a928d3ec498005db6a630ef5d72354c4322fc54d73badf885a0cce5e6928752ee4ec80590e1c682778595b678abcb3587296e7253ade6e24d7edd9654b331a5757dac5bc35d7a27627d69a9d2ba37311b762a3d550777f0059e8bd9b
12	1	\\x7801ad55ef6fda3010fd5790b58f4d03a1fc58a57d08892919218e9cd075259515425ab242c262b3ad42f9dfe7335d008d6f54203077c7bb77ef9d618744cc5f39ba6dcc76288fd7a93ca1759ce55a135d35505cbefc821cd2b7bcd4e759aecf63be848c96c06b128b46843eed28094d46f190b5aa08e98b58c4902d0bf9fe240fbf8bf275919580ad8bf5468784c64551a60b6d59ac533d2f4ab1d4d5f14731e77ada91cfb9d1e63f7f3cbfe57aeb7a4f490720404e73a0b543fef77044bca937980e8798621b3ab4a0804c7ce64d272c1c516cda411d9f8cddb371e2636fe09ac1d9a404c20f3e3d9b0b872aec78213589ff5fbf6f84ba360b9c477ca0600621a6ccb46daa6246efba291f8af6649ff3090d2167187da30be3f838649e476c7c980442efe567a18ef267e1a8fd78cfb067fb44723f21727bd256d5394ad9234b344557d1f229b1982f27027ef59452178b7843e70e22bb0825ab2d176919a15bf9016c54e759845affe6576d3b117aaaae22b595fb5af1b649e5e9f02599cdf245fa47069b5505ea50d31b431bb5b28a9364c24ea22eb14cf73474e712c202628da590ced033278afcaa00446b6a9bccc6f78e8519a136564ef996c306d3804931a029acbce3f9d390d98eca5fb6da59bed90a5e23abcb04437d04aafe9c955cd4d85fc9008690e0478ed659330cf1c4dfaf441da4c455f2c03dac838e67e3875a7825888f31553b2a5d865a69d24c1e970517cac4daed08491f37f2da7319df55d5937252e97eef04cec0c5effa2bb4ba2599861fa678b11527925b236c8dd575b8c8d1649926af9b22cb8fdc1c91201c3a7b092f3314947cce5669ad48680663a5d165b8fbbf01e9835ced55c64596bf7069ed6ebfe7c7fc6b0b1b7c5508fea5151d36a22603de379a8dba56d6541259192e6167f013d3b96aa85f1a68392f0a019bd46ba69f7bf34e5b339addae76b3682fb4b8d74fb456bf6bf46f927662b49ba8fa0bdc0ff1b4
15	1	\\x7801a554ef6fda3010fd5750b48fa4e14707acd23e84c4948c10478ee9ba4215859036596982e2b06e42fceff35d3a031b5f2644849c779777ef9ecfde6955245e8476d398efb43c7a4de44a7b8db25c6f69cd861695cf3f20a6195b511acb2c3796914821a2c7f09fc469d1f8c02837c3c0e104a0b2a822ed512ede8af2659595406854af1b0302baa88a3259e969f19a18795156a981cbefc55218e977f9f4d2b7f4490ca2aed1beaa75184084c572d0b2d3fc6f7c4cbd99379c8d4684111b2ab421814efdd09b4d433e66c4b403854f27ee599cfac41bba6670362889c8bdcfcec6f80861c7e3cca4fe3ff5be52e6dad29007729060069cb0d0b46d8658a77fd5923f943dad633e651c629dcea03380767cc243cfa336397402d07bfa59aaa3f8593a663fdc85c4b37d2ab59f08b939298b790e3a7bb4253aca45593ea356e8cb8e409fea52fa62516fe4dc02b25b68f17a2baaa45c6837f205b611d7f385d6fed33f96ed2fb4c77d7381a358e756bf36895c1d3e92d12c5f253f25d8daefc11d667a132883738a9aa492f00475a965baa7d0ad4b6918506b228d74469e3945f1eb0218ad996d8636b9732c12526613dc29df72c2e12c08a519501426fd0b1dc2abac7de48d8a9a9c93a95f9bab40465d2c0413ad40c7b3c9bd6a01a97d4218eeb6f40b7265bb73b94c0b51a11dcab785261dd9c8032424be03f34456d59689625ba5183f38d6fc5f123c9b7f913cd6beabc32e0dc034d5105c01a81e253455108dbd730267e8927783314d7d4867dc9ff1d076d0f2cb6e0bd9fd665b09c56d8d8935c179bf883f4e93f8655364f911f598067ce4d43b7b9968d8e0a76c9d28d5dc0c26e8d165bcf5e5bedfc37dbcce4495e5cf424edcae1ee463fd6ab21a625d54e2737b711854250646b2d16aa85c99b397cc388792760e7748bfd9c0ab044a2e8ba28201efb7924ffde5c7aede69f57afaf5aabbd2a3fe20d6db835e67701d77e34eb7a5ed7f036688e069
\.
COPY public.audit (seq, at, actor, action, target, detail, allowed, address) FROM stdin;
1	1798544067.7615423	owner	organisation.set	lab	The laboratory	t	127.0.0.1
2	1798544068.1808941	owner	user.add	member	organisation=lab, password=***	t	127.0.0.1
3	1798544068.1921942	owner	user.add	former	is_disabled=True	t	127.0.0.1
4	1798544068.2107255	owner	queue.set	vision	{"guarantee": {"gpu": 2.0}, "ceiling": {"cpu": 8.0}, "max_time": 86400.0}	t	127.0.0.1
5	1798544068.225094	owner	queue.set	careful	{"review": "always"}	t	127.0.0.1
6	1798544068.2359312	owner	queue.grant	vision	member to org:lab	t	127.0.0.1
7	1798544068.2408926	owner	queue.grant	careful	reviewer to member	t	127.0.0.1
8	1798544068.2728295	owner	token.create	13913a9699	for member, until 2027-03-29T11:34:28.270Z	t	127.0.0.1
9	1798544068.294336	owner	secret.set	KEY		t	127.0.0.1
10	1798544068.3106453	owner	code.upload	146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7		t	127.0.0.1
11	1798544068.326672	owner	job.submit	ysje9wjv9rz		t	127.0.0.1
12	1798544068.431134	owner	job.submit	gwcefn752ts		t	127.0.0.1
13	1798544069.5187216	owner	job.submit	unk8nfwzyda		t	127.0.0.1
14	1798544069.5705533	owner	job.cancel	unk8nfwzyda		t	127.0.0.1
15	1798544069.5995483	owner	job.submit	u5hwdsjnqjp		t	127.0.0.1
16	1798544069.6659033	owner	job.pause	u5hwdsjnqjp		t	127.0.0.1
17	1798544069.694826	owner	job.submit	mmwq484msyw		t	127.0.0.1
18	1798544069.7139769	owner	job.submit	xxxx4sr9jyu		t	127.0.0.1
19	1798544069.7666032	owner	job.remove	xxxx4sr9jyu		t	127.0.0.1
20	1798544069.7861218	owner	job.submit	rnupeac6y6c		t	127.0.0.1
21	1798544069.880397	owner	job.submit	xs73cd6w8vn		t	127.0.0.1
22	1798544070.0373285	owner	template.publish	greet	version 1	t	127.0.0.1
23	1798544070.3093889	owner	site.init	north		t	127.0.0.1
24	1798544070.4414334	owner	site.rotate	north		t	127.0.0.1
25	1798544072.8995435	owner	site.invite	south		t	127.0.0.1
26	1798544073.3525064	owner	project.create	study	{"add_sites":["south"]}	t	127.0.0.1
27	1798544073.625392	owner	project.variable	study	rounds: peer_writable	t	127.0.0.1
28	1798544073.6461384	owner	project.secret	study	SHARED: set	t	127.0.0.1
29	1798544073.7900572	project:study	job.offer	hj6hwhfs8a3	from south	t	south
30	1798544073.862567	owner	approval.standing	hj6hwhfs8a3	f8c4eb503a386eca10ee410c840aa715112c51e155d8afaf86a0f037ac869f6d	t	127.0.0.1
31	1798544073.8628309	owner	job.approve	hj6hwhfs8a3	f8c4eb503a386eca10ee410c840aa715112c51e155d8afaf86a0f037ac869f6d	t	127.0.0.1
32	1798544074.7194662	owner	site.init	north		t	127.0.0.1
\.
COPY public.early_letters (peer, project, number, at, size, topic, body) FROM stdin;
\.
COPY public.environments (id, sealed) FROM stdin;
\.
COPY public.events (seq, job, at, kind, message) FROM stdin;
1	1	1798544068.316568	submitted	submitted by owner
2	1	1798544068.3293447	starting	attempt 1 is starting 1 task
3	1	1798544068.3703322	running	attempt 1 is running
4	1	1798544068.3803518	stopping	saving its outputs
5	1	1798544068.401887	succeeded	every task succeeded
6	2	1798544068.4277458	submitted	submitted by owner
7	2	1798544068.4344227	starting	attempt 1 is starting 1 task
8	2	1798544068.4571614	running	attempt 1 is running
9	2	1798544068.4571614	task_failed	main-0 exited with code 3
10	2	1798544068.4571614	queued	main-0 exited with code 3; retry 1 after 1s
11	2	1798544069.4578922	starting	attempt 2 is starting 1 task
12	2	1798544069.496876	running	attempt 2 is running
13	2	1798544069.496876	task_failed	main-0 exited with code 3
14	2	1798544069.496876	failed	main-0 exited with code 3 (after 2 attempts)
15	3	1798544069.5165184	submitted	submitted by owner
16	3	1798544069.5241854	starting	attempt 1 is starting 1 task
17	3	1798544069.570484	stopping	cancelled by owner
18	3	1798544069.5837867	cancelled	cancelled by owner
19	4	1798544069.5975387	submitted	submitted by owner
20	4	1798544069.6034248	starting	attempt 1 is starting 1 task
21	4	1798544069.6510732	running	attempt 1 is running
22	4	1798544069.6658504	stopping	paused by owner
23	4	1798544069.6791306	paused	paused by owner
24	5	1798544069.6909502	submitted	submitted by owner
25	5	1798544069.6909502	review	waiting for a review: the queue careful reviews every job
26	6	1798544069.710354	submitted	submitted by owner
27	6	1798544069.7161496	starting	attempt 1 is starting 1 task
28	6	1798544069.748967	running	attempt 1 is running
29	6	1798544069.748967	succeeded	every task succeeded
30	6	1798544069.7652123	removed	removed by owner
31	7	1798544069.7799003	submitted	submitted by owner
32	8	1798544069.7922285	submitted	made by the sweep rnupeac6y6c
33	9	1798544069.7922285	submitted	made by the sweep rnupeac6y6c
34	8	1798544069.8067472	starting	attempt 1 is starting 1 task
35	9	1798544069.8067472	starting	attempt 1 is starting 1 task
36	8	1798544069.838465	running	attempt 1 is running
37	8	1798544069.838465	succeeded	every task succeeded
38	9	1798544069.8470464	running	attempt 1 is running
39	9	1798544069.8470464	succeeded	every task succeeded
40	7	1798544069.8529422	succeeded	the best loss is 1, with x=1 (2 succeeded)
41	10	1798544069.8750288	submitted	submitted by owner
42	11	1798544069.8750288	submitted	submitted by owner
43	12	1798544069.8750288	submitted	submitted by owner
44	13	1798544069.8750288	submitted	submitted by owner
45	13	1798544069.8750288	skipped	disabled
46	14	1798544069.8750288	submitted	submitted by owner
47	11	1798544069.883845	queued	waiting for its turn
48	11	1798544069.883845	starting	attempt 1 is starting 1 task
49	11	1798544069.9172146	running	attempt 1 is running
50	11	1798544069.9172146	stopping	saving its outputs
51	11	1798544069.9489024	succeeded	every task succeeded
52	12	1798544069.957523	queued	waiting for its turn
53	12	1798544069.957523	starting	attempt 1 is starting 1 task
54	12	1798544069.9781659	running	attempt 1 is running
55	12	1798544069.9846601	succeeded	every task succeeded
56	15	1798544073.7723498	submitted	submitted by south
57	15	1798544073.7980926	review	waiting for a review: south asks to run it in the project study
58	15	1798544073.8508108	approved	approved by owner
59	15	1798544073.9621584	queued	waiting for its turn
60	15	1798544073.9621584	starting	room is reserved here
61	15	1798544074.0292788	starting	attempt 1 is starting 1 task
62	15	1798544074.1005728	running	attempt 1 is running
63	15	1798544074.1005728	running	its tasks here are done
64	15	1798544074.1578112	succeeded	it succeeded at every site
\.
COPY public.former_sites (project, site) FROM stdin;
\.
COPY public.idempotency_keys (owner, key, fingerprint, job) FROM stdin;
owner	once	204a1ea9378e563a7582d2a8c0eced3cdb2231c8f676edba493f9a5e9d9da09e	1
\.
COPY public.invitations (hash, site, expires_at, used_by) FROM stdin;
ee0fbdf00a51811d413dabe065baaf9eeb293040b311e67508226bdad17d39f0	south	1798630472.8953974	2fe6099dd0280e422f636a843bf6bbce2b47554472e19c6e00d7d363c5090350
\.
COPY public.jobs (seq, id, name, owner, queue, labels, submitted_at, code, model, workdir, environment, organisation, unix_user, gpus, preemptible, kind, parent, params, project, pact, state, priority, reason, obstacle, attempt, retries_used, losses, preemptions, approval, passed_at, reserved_at, placed_at, not_before, timeout, verdict, request, outcome, exit_code, failure, "values", has_outputs, outputs, started_at, attempt_started_at, used_at, ended_at, removed_at, kept_bytes, reports_to, awaits, inputs, progress, score, accord) FROM stdin;
1	ysje9wjv9rz	train	owner	vision	{"team": "vision"}	1798544068.316568	146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7	\N	\N	\N	\N	\N	1000	t	job	\N	\N	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798544068.3293447	\N	86400	\N	\N	\N	0	\N	{"rows": 7}	t	a746050856c98d0cbfdadb1a46c5b7963e673984fbd80a2e0d2261dcad16d874	1798544068.3581877	1798544068.3581877	\N	1798544068.401887	\N	\N	\N	f	{}	{}	\N	\N
2	gwcefn752ts	fails	owner	default	{}	1798544068.4277458	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	failed	0	main-0 exited with code 3 (after 2 attempts)	\N	2	1	0	0	\N	\N	\N	1798544069.4578922	\N	\N	\N	\N	\N	3	{"task": "main-0", "attempt": 2, "exit_code": 3, "signal": null, "cause": null, "summary": "main-0 exited with code 3", "last_lines": ["\\u00fcnlucky"]}	{}	f	\N	1798544068.4484167	1798544069.4849162	\N	1798544069.496876	\N	\N	\N	f	{}	{}	\N	\N
3	unk8nfwzyda	cancelled	owner	default	{}	1798544069.5165184	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	cancelled	0	cancelled by owner	\N	1	0	0	0	\N	\N	\N	1798544069.5241854	\N	\N	\N	\N	\N	130	\N	{}	f	\N	1798544069.538926	1798544069.538926	\N	1798544069.5837867	\N	\N	\N	f	{}	{}	\N	\N
4	u5hwdsjnqjp	paused	owner	default	{}	1798544069.5975387	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	paused	0	paused by owner	\N	1	0	0	0	\N	\N	\N	1798544069.6034248	\N	\N	\N	\N	\N	\N	\N	{}	f	\N	1798544069.6286333	1798544069.6286333	\N	\N	\N	\N	\N	f	{}	{}	\N	\N
5	mmwq484msyw	held	owner	careful	{}	1798544069.6909502	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	review	0	waiting for a review: the queue careful reviews every job	\N	0	0	0	0	{"digest": "e032f68a5e012fce6912af4e0bafe451e127094ca030f44a21dfdbf2c56858be", "why": "the queue careful reviews every job", "verdict": "pending", "reviewer": null, "note": null}	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	{}	f	\N	\N	\N	\N	\N	\N	\N	\N	f	{}	{}	\N	\N
6	xxxx4sr9jyu	removed	owner	default	{}	1798544069.710354	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798544069.7161496	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798544069.7380714	1798544069.7380714	\N	1798544069.748967	10000000000	\N	\N	f	{}	{}	\N	\N
7	rnupeac6y6c	sweep	owner	default	{}	1798544069.7799003	\N	\N	\N	\N	\N	\N	0	t	sweep	\N	\N	\N	\N	succeeded	0	the best loss is 1, with x=1 (2 succeeded)	\N	0	0	0	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798544069.7799003	\N	\N	1798544069.8529422	\N	\N	\N	f	{}	{"total": 2, "made": 2, "ended": 2, "succeeded": 2, "best": {"id": "w5bmd83cfbh", "score": 1.0, "number": 0, "params": {"x": 1}}}	1	\N
8	w5bmd83cfbh	sweep-0	owner	default	{}	1798544069.7922285	\N	\N	\N	\N	\N	\N	0	t	trial	rnupeac6y6c	{"x": 1}	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798544069.8067472	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798544069.8163402	1798544069.8163402	\N	1798544069.838465	\N	\N	\N	f	{}	{"number": 0, "params": {"x": 1}, "rungs": [], "diverged": false}	1	\N
9	wbnwu3wtjsh	sweep-1	owner	default	{}	1798544069.7922285	\N	\N	\N	\N	\N	\N	0	t	trial	rnupeac6y6c	{"x": 2}	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798544069.8067474	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798544069.83013	1798544069.83013	\N	1798544069.8470464	\N	\N	\N	f	{}	{"number": 1, "params": {"x": 2}, "rungs": [], "diverged": false}	2	\N
10	xs73cd6w8vn	workflow	owner	default	{}	1798544069.8750288	\N	\N	\N	\N	\N	\N	0	f	workflow	\N	\N	\N	\N	running	0	3 of 4 jobs have ended: 2 succeeded, 1 skipped	\N	0	0	0	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	{}	f	\N	1798544069.8750288	\N	\N	\N	\N	\N	\N	f	{}	{"total": 4, "ended": 3, "skipped": 1, "succeeded": 2}	\N	\N
11	j5shjaux89x	first	owner	default	{}	1798544069.8750288	\N	\N	\N	\N	\N	\N	0	t	job	xs73cd6w8vn	{}	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798544069.883845	\N	\N	\N	\N	\N	0	\N	{"n": 2}	t	664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2	1798544069.9016068	1798544069.9016068	\N	1798544069.9489024	\N	\N	\N	f	{"values": {}, "folders": {}, "trees": {}}	{}	\N	\N
12	e5b23sqjfyn	second	owner	default	{}	1798544069.8750288	\N	\N	\N	\N	\N	\N	0	t	job	xs73cd6w8vn	{}	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798544069.957523	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798544069.9699829	1798544069.9699829	\N	1798544069.9846601	\N	\N	\N	f	{"values": {}, "folders": {"jobs.first.outputs": "first"}, "trees": {"first": "664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2"}}	{}	\N	\N
13	yh4xxtjy5en	off	owner	default	{}	1798544069.8750288	\N	\N	\N	\N	\N	\N	0	t	job	xs73cd6w8vn	{}	\N	\N	skipped	0	disabled	\N	0	0	0	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	0	\N	{}	f	\N	\N	\N	\N	1798544069.8750288	\N	\N	\N	t	{}	{}	\N	\N
14	epctw3b2sx8	last	owner	default	{}	1798544069.8750288	\N	\N	\N	\N	\N	\N	0	t	job	xs73cd6w8vn	{}	\N	\N	paused	0	held for a manual start; start it with `rota resume`	\N	0	0	0	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	{}	f	\N	\N	\N	\N	\N	\N	\N	xs73cd6w8vn	t	{}	{}	\N	\N
15	hj6hwhfs8a3	federated	project:study	default	{"site": "south"}	1798544073.7723498	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	study	{"project":"study","here":"north","coordinator":"south","terms":{"roles":{"main":{"sites":["south","north"],"replicas":1,"ports":{},"helper":false,"optional":false}},"min_sites":2,"required_sites":[],"retries":0,"site_timeout":30.0,"may_end_early":false},"sources":{},"lineage":{},"free":{},"fingerprints":{"south":"50c3-39e0-72c1-8a15-6117-fb49-6ef2-4e4d"},"whole":{},"offers":{},"withheld":[],"depth":0,"is_offered_late":false}	succeeded	0	it succeeded at every site	\N	1	0	0	0	{"digest": "f8c4eb503a386eca10ee410c840aa715112c51e155d8afaf86a0f037ac869f6d", "why": "south asks to run it in the project study", "verdict": "approved", "reviewer": "owner", "note": null}	\N	\N	1798544073.9621584	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798544074.076264	1798544074.076264	\N	1798544074.1578112	\N	\N	\N	f	{}	{}	\N	{"order":{"round":0,"step":"end","sites":["south","north"],"is_released":true,"is_last_try":true,"verdict":"succeeded","code":null,"blamed":{}},"reports":{"south":{"round":0,"stage":"done","state":"succeeded","code":null,"tasks":{"main-0":"succeeded"},"shares":[],"note":null}},"round":0,"stage":"done","code":null,"has_code":true,"shares":[],"placements":[["local",[]]],"expires_at":null,"started_with":["south","north"],"host":"127.0.0.1","doors":[],"due_at":null,"resumes_at":null,"tries":0}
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
COPY public.names (seq, name, folded) FROM stdin;
12	second	second
14	last	last
2	fails	fails
10	workflow	workflow
1	train	train
11	first	first
9	sweep-1	sweep-1
4	paused	paused
3	cancelled	cancelled
7	sweep	sweep
13	off	off
8	sweep-0	sweep-0
15	federated	federated
5	held	held
6	removed	removed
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
south	{"name": "south", "domain": "south.example.org", "address": null, "key": "2fe6099dd0280e422f636a843bf6bbce2b47554472e19c6e00d7d363c5090350", "serial": 1798544072, "server": "-----BEGIN CERTIFICATE-----\\nMIIBnjCCAUSgAwIBAgIUEEyF93arYj8wsUUF14jeTSjSDuswCgYIKoZIzj0EAwIw\\nNzEZMBcGA1UECwwQOWNiZGRiNGI3ZmVkMjNlZDEaMBgGA1UEAwwRc291dGguZXhh\\nbXBsZS5vcmcwHhcNMjYxMjI4MTEzNDMyWhcNMjcxMjI5MTEzNDMyWjA3MRkwFwYD\\nVQQLDBA5Y2JkZGI0YjdmZWQyM2VkMRowGAYDVQQDDBFzb3V0aC5leGFtcGxlLm9y\\nZzBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABLKY7AacZ0qlLSIA5RcjtQ02mFC9\\n/yAXuARDjSbo/HX10MTyS2pjUuvBCAcMvHs4s0bgu4X/uKQu2OFrAZY595qjLjAs\\nMAwGA1UdEwEB/wQCMAAwHAYDVR0RBBUwE4IRc291dGguZXhhbXBsZS5vcmcwCgYI\\nKoZIzj0EAwIDSAAwRQIhAK7rV7NGOHrZNVE2rUcN1mzhSkmdsZbZty0SXCKWVidw\\nAiAXNriCVLAZpF9dcnhpZX2reRAS0hpf5mJsiYh6oUMmHQ==\\n-----END CERTIFICATE-----\\n", "client": "-----BEGIN CERTIFICATE-----\\nMIIBnjCCAUSgAwIBAgIUEEyF93arYj8wsUUF14jeTSjSDuswCgYIKoZIzj0EAwIw\\nNzEZMBcGA1UECwwQOWNiZGRiNGI3ZmVkMjNlZDEaMBgGA1UEAwwRc291dGguZXhh\\nbXBsZS5vcmcwHhcNMjYxMjI4MTEzNDMyWhcNMjcxMjI5MTEzNDMyWjA3MRkwFwYD\\nVQQLDBA5Y2JkZGI0YjdmZWQyM2VkMRowGAYDVQQDDBFzb3V0aC5leGFtcGxlLm9y\\nZzBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABLKY7AacZ0qlLSIA5RcjtQ02mFC9\\n/yAXuARDjSbo/HX10MTyS2pjUuvBCAcMvHs4s0bgu4X/uKQu2OFrAZY595qjLjAs\\nMAwGA1UdEwEB/wQCMAAwHAYDVR0RBBUwE4IRc291dGguZXhhbXBsZS5vcmcwCgYI\\nKoZIzj0EAwIDSAAwRQIhAK7rV7NGOHrZNVE2rUcN1mzhSkmdsZbZty0SXCKWVidw\\nAiAXNriCVLAZpF9dcnhpZX2reRAS0hpf5mJsiYh6oUMmHQ==\\n-----END CERTIFICATE-----\\n", "signature": "5e67f0559091bdee5f8c0e9cc441a14655a3b44f5f1170de01dbd01ab8624ea223d8e0086a79dd9a84c4a2bed3f307ae5077dcdefb831627ddbc3de95f01f90a"}	\N	f	f	the link was lost	1798544074192961	5a2fb3881f996bc090bfa409b32ca8510c8f614ea8fd2f13f0e43afc623eea24	4ebbb293f27b41e4af299f6caa7c69b0705c376ef6b8ed9a023754ad733e2611
\.
COPY public.project_sites (project, site, standing, variables) FROM stdin;
study	south	joined	{}
\.
COPY public.projects (name, host, standing, description, queue, unix_user, members, shares, variables) FROM stdin;
study	\N	joined	\N	default	\N	[]	[]	{"rounds": {"value": 3, "access": "peer_writable", "bounds": {"type": "integer", "min": 1, "max": 9}}}
\.
COPY public.purged_jobs (id) FROM stdin;
\.
COPY public.questions (project, asked, answered) FROM stdin;
\.
COPY public.queues (name, settings) FROM stdin;
vision	{"guarantee":{"gpu":2.0},"ceiling":{"cpu":8.0},"max_time":86400.0}
careful	{"review":"always"}
\.
COPY public.record (seq, at, action, peer, subject, detail, salt, hash) FROM stdin;
1	1798544070.3104198	certificate			card 1798544070, by owner	6397fa5d9b124d10c20e073da7a9a4fe	6880a9de6bee9889d6648b1b8c9449ebba754fff36c244166718ebcd9bb84ed2
2	1798544070.4416904	certificate			card 1798544071, by owner	edf09187152ccbc6354907d8afe9b5c2	2ed7991993e8ade3ddeddf8cb217dd38528eaf916c558c65d51722fd1184f2fa
3	1798544072.9854226	joined	south		fingerprint 50c3-39e0-72c1-8a15-6117-fb49-6ef2-4e4d	31e63f72846b88b6f40a39db98b80338	85bc75b499da9dce3b0f63be516dba5c3f949aedf02c880c5a9eb9f5194e5fa9
4	1798544073.3520825	sent	south	roster/study	{"project":"study","description":null,"sites":{"south":null},"left":[]}	31c86a98d64e3ad5a18b48cce72458b0	d92580a9d9f93f8bcfb6371d688920066e4a06dc5d9e6790c670ff056536ff9f
5	1798544073.5625052	sent	south	roster/study	{"project":"study","description":null,"sites":{"south":{"name":"south","domain":"south.example.org","address":null,"key":"2fe6099dd0280e422f636a843bf6bbce2b47554472e19c6e00d7d363c5090350","serial":1798544072,"server":"-----BEGIN CERTIFICATE-----\\nMIIBnjCCAUSgAwIBAgIUEEyF93arYj8wsUUF14jeTSjSDuswCgYIKoZIzj0EAwIw\\nNzEZMBcGA1UECwwQOWNiZGRiNGI3ZmVkMjNlZDEaMBgGA1UEAwwRc291dGguZXhh\\nbXBsZS5vcmcwHhcNMjYxMjI4MTEzNDMyWhcNMjcxMjI5MTEzNDMyWjA3MRkwFwYD\\nVQQLDBA5Y2JkZGI0YjdmZWQyM2VkMRowGAYDVQQDDBFzb3V0aC5leGFtcGxlLm9y\\nZzBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABLKY7AacZ0qlLSIA5RcjtQ02mFC9\\n/yAXuARDjSbo/HX10MTyS2pjUuvBCAcMvHs4s0bgu4X/uKQu2OFrAZY595qjLjAs\\nMAwGA1UdEwEB/wQCMAAwHAYDVR0RBBUwE4IRc291dGguZXhhbXBsZS5vcmcwCgYI\\nKoZIzj0EAwIDSAAwRQIhAK7rV7NGOHrZNVE2rUcN1mzhSkmdsZbZty0SXCKWVidw\\nAiAXNriCVLAZpF9dcnhpZX2reRAS0hpf5mJsiYh6oUMmHQ==\\n-----END CERTIFICATE-----\\n","client":"-----BEGIN CERTIFICATE-----\\nMIIBnjCCAUSgAwIBAgIUEEyF93arYj8wsUUF14jeTSjSDuswCgYIKoZIzj0EAwIw\\nNzEZMBcGA1UECwwQOWNiZGRiNGI3ZmVkMjNlZDEaMBgGA1UEAwwRc291dGguZXhh\\nbXBsZS5vcmcwHhcNMjYxMjI4MTEzNDMyWhcNMjcxMjI5MTEzNDMyWjA3MRkwFwYD\\nVQQLDBA5Y2JkZGI0YjdmZWQyM2VkMRowGAYDVQQDDBFzb3V0aC5leGFtcGxlLm9y\\nZzBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABLKY7AacZ0qlLSIA5RcjtQ02mFC9\\n/yAXuARDjSbo/HX10MTyS2pjUuvBCAcMvHs4s0bgu4X/uKQu2OFrAZY595qjLjAs\\nMAwGA1UdEwEB/wQCMAAwHAYDVR0RBBUwE4IRc291dGguZXhhbXBsZS5vcmcwCgYI\\nKoZIzj0EAwIDSAAwRQIhAK7rV7NGOHrZNVE2rUcN1mzhSkmdsZbZty0SXCKWVidw\\nAiAXNriCVLAZpF9dcnhpZX2reRAS0hpf5mJsiYh6oUMmHQ==\\n-----END CERTIFICATE-----\\n","signature":"5e67f0559091bdee5f8c0e9cc441a14655a3b44f5f1170de01dbd01ab8624ea223d8e0086a79dd9a84c4a2bed3f307ae5077dcdefb831627ddbc3de95f01f90a"}},"left":[]}	c7565950aba74bfef0a270be489cc752	d07eb6b95a62c5d1b93d179b7c4202fe90786bfcf297cbd70d8dcdcdb8eb8794
6	1798544073.5696247	sent	south	membership/study	{"project":"study","has_joined":true,"variables":{},"wants_yours":true}	2e5598934a6d357280d50af8370960e7	ddd1cd6db589eccf0e41fb321ebffdf2828e158031ce432f554856abc979773d
7	1798544073.6250231	sent	south	membership/study	{"project":"study","has_joined":true,"variables":{"rounds":{"value":3,"access":"peer_writable","bounds":{"type":"integer","description":null,"min":1,"max":9,"choices":null}}},"wants_yours":true}	68b0bdb8b1b3740edcaf74a03fc6bbc6	56f1cc10e32ef6e9c0b2ecad46e1ad48dcdb4f04de31fce5b1a1c366a83c1ba4
8	1798544073.7918787	sent	south	report/hj6hwhfs8a3	{"round":0,"stage":"held","state":"waiting","code":"review","tasks":{},"shares":[],"note":null}	4e712f8a2004b521233068ad5e0fa461	927b57dfebb71a8756c92e0be2f5468b119fb415ffbc37146210b892ff14a2b3
9	1798544073.8115988	sent	south	report/hj6hwhfs8a3	{"round":0,"stage":"held","state":"review","code":"review","tasks":{},"shares":[],"note":null}	fdc202af985d5135e34bff50d6135e01	2fbaa15329ef31707e38e7edd0d4ebcdff75ed756e003c15af225e42f8ab56ec
10	1798544073.8622417	standing	south	hj6hwhfs8a3	digest f8c4eb503a386eca10ee410c840aa715112c51e155d8afaf86a0f037ac869f6d; by owner	ccf12ef5636d2ea32641ccb302b29a24	28e52028e15ab91bd99996fe1a5ab9f6fa0ff7481859cbf4f4e13bfa75ce9eab
11	1798544073.8631036	approved	south	hj6hwhfs8a3	digest f8c4eb503a386eca10ee410c840aa715112c51e155d8afaf86a0f037ac869f6d; approved by owner	665d0ca7568c14460b3461e9ab3d7d13	1510b0f5e845bfe70f52db7add1fdeb997a5250cf584ebbf73d2e417b87827ec
12	1798544073.8709683	sent	south	report/hj6hwhfs8a3	{"round":0,"stage":"ready","state":"waiting","code":null,"tasks":{},"shares":[],"note":null}	34433dd08a7d29d0436345b378da774a	3b17714e1aaf716cc9240460c378e6434fec233d245e414f1fb9d186b1a48859
13	1798544073.9702854	sent	south	report/hj6hwhfs8a3	{"round":0,"stage":"reserved","state":"starting","code":null,"tasks":{},"shares":[],"note":null}	bf91b135cd120fcb944cfd2c68037951	b0cf6674a541bc67ce8115d1e655bdcc4ad41b19e82912b645229d65cdafffd8
14	1798544074.03438	ran	south	hj6hwhfs8a3	digest f8c4eb503a386eca10ee410c840aa715112c51e155d8afaf86a0f037ac869f6d; attempt 1 is starting 1 task; code None; {"params": {}}	7ac3311fcd6e8852b355a3faf7a7e3ca	b0f20a584eb63413cd36a643c36c0638b47b7c1e435e1b3118b5c53df1688ae7
15	1798544074.0356262	sent	south	report/hj6hwhfs8a3	{"round":0,"stage":"started","state":"starting","code":null,"tasks":{"main-0":"starting"},"shares":[],"note":null}	6c7b5c85cfbcdc1d914cc864af8db814	6d90c387464e09de0719f8fa2cf1595ee47fdd70daf0f14ec2fa2fc93c3fd824
16	1798544074.107172	sent	south	report/hj6hwhfs8a3	{"round":0,"stage":"done","state":"running","code":null,"tasks":{"main-0":"succeeded"},"shares":[],"note":null}	25697dba0efd5c4870c7422c0a1a999b	07e44f8beb85b6deb85a3b2ecd6ac4284dda559f829b4cac886facf64b6859ab
17	1798544074.164206	ended	south	hj6hwhfs8a3	digest f8c4eb503a386eca10ee410c840aa715112c51e155d8afaf86a0f037ac869f6d; succeeded: it succeeded at every site	a8d092024c20f2683490b2f59ca92189	1b63cb4a198bd3fb0a1ebb23255b00e5867854e7392a06541f1235bff9f4d2fb
18	1798544074.1668174	sent	south	report/hj6hwhfs8a3	{"round":0,"stage":"done","state":"succeeded","code":null,"tasks":{"main-0":"succeeded"},"shares":[],"note":null}	acb1b190148dd234e415f5439a2cf2bc	4ebbb293f27b41e4af299f6caa7c69b0705c376ef6b8ed9a023754ad733e2611
19	1798544074.719783	certificate			card 1798544074, by owner	863b971b28767c6476fff770f67dc8f5	beadd26da0a727f76eed58dd86f7d3cb3077cc0b741a5701902ea534c5eff730
\.
COPY public.samples (job, attempt, task, second, cpu, memory, gpu, gpu_memory) FROM stdin;
\.
COPY public.secrets (owner, name, sealed, updated_at) FROM stdin;
owner	KEY	\\x0b7425f42718bbb12d2619add37d37dcf60f3fa7d47b3e6510d47a38c590d19c38b9	1798544068.293112
project:study	SHARED	\\x45ac8d8e46e486735d460725b7723d8647644152c406e8cc0f069f4a96fc635c81de	1798544073.6454306
\.
COPY public.site (name, value) FROM stdin;
key	7df32125a825a265628c9db08178a478836e378f60d998d1cfe7fbce3de7bca1
backend	local
id	be51ec3856ae
storage	marked
name	north
identity	47ecb6818bf6741a58f0a40fab72bff07de30bfe3f90889eeb4c8bfc879cbbeefb1a2498217c22ba1c5fd63731f5b79689d9e8fc07797a84c368cdfc948bbc6c59454b4257bd120b6ff9babbd90925436cea1249e84095ca0a68e3fe5110389960a505a9cfceff0a34aa0ea3f25c0e3cb25a5c2d221d81aa8c4589e76fabf8fbfa948d91d6c70e26abed8507c9abc895707850d7a3359461677bca4446fe7a9a866f051cc1be9f7a3f587ae4ab2e6863821c0432a6198269bba39f2ac08e366ce510c09ed319907941289c460ace894af015fc71ed018ea82f36622ff1fe123df09ff8b5ab8a828bc1af4c44b4f399ef9cddd48d6068e8250b58d7a8f4bbfbd53abf9f4636fe0e5ce79bd16cf0fc284fdab2d7e2faf209fac3dd505a1c718b7db62954c82f5f7b4594bc7ebba61d3cab0510d2aacfa8ca66afccb873b5f7012ed362c41524dc9669df9e70d6d5be728232a1f17510dd513002037ba7c0755f71c1a9a175b3846c908106cecdf0470fb47ea8051804c8e955ed0aace77466a1fe358b3623490a0a3a301989df40ed29fa9e5046e59b385e0193458311cb65b22d30d639b26972c0b3ee4c5939f5b10324f2738a4144a4f5db5f71fa85f7035ed084015b8189956b71b3b57ea82625c034cadb750fc08461aff9352828827d4631055995154ff45144c147ceafbb1e0088a6a77bed4f74ae09e5f5e5c5d64da8d21f5d272cd221ca7c3df9543ee11ffc8ac621dbb2d2d3c499a21e700a35eff8c879810d7a41a72b8c4f5fd0fec398d691a40c8d31c97da078d80a9254c4b8b8b8e4773aac132751514ad7cc36d71b3302cae20228cddbb164531a77c40794b07f2b59064062fa1bc1d64fa9d7960065cb2e9502fb8551e12249ed514bf99bef453b06347141f524094e420d306dc3998271cef59876ec220df6b97d22e8ebb88d8afd0cd20bc18010c457a26510aa85e0a06396e72d13f803eebc8691369f962e758cfe16c80a3ccbccb1e3f935b424236eadf7d36771d4549d7801c07d7b3dbe7e979c19054f334cf4307962b6a7f99312ae0817040018e773fb35c8534c7855ece717d1a9ecce4730aa7baadfd37b1ad49cac4744e4dd1877b58885a46541feb8b71b0695b9ce292622507a2d75dfdb3e074abde2e908434ce035f3845faea0429c1de920ae914153e473b54eb28474177a42c33fd1a24304ca17376ad08cde71022eb3544ba7542e1036241a357c7bc29a12f310838dda0aa42f17f667330b6f3899b253818f0aef79633cd8c603afa72035e32cb34f2ba9d0d4d73d55e3cdc2596a42f874f0a060887c1615241d2631606d6bf91568e6bfbfb56240cc434241eb4866441fe4447578b3354de8cfe2ea8287c17f58e91b2e5ed34d3e6dc8aa566ed86b547f5fb66655a513707c70a187b2a15a28812c1a907c3b41645a553e89c4e4b0116c6b528ee97a470c5e1d6645d6e68ee72bafeef579f699887068d85915d95840daa5403c1fc1d59abe6047dab8d1d8d6e1f79a65df6c6d5504f874751fdb68bbdc4714cd5baf12efd8b3141d9465f0f851b53cb2b7e531f8cfa36a61b04301e3ef15f84a61f5e87447ff4a0f3c094241f9398f34fa384869154bfd8fa73d60013dceb78effdd02d4e0dfc912518e6f8f074fdd76e147d30c985b78f4cad98b3f6d588625a2113cacc30a16a1a3438742277365a021363bdaedf39c2321432055143ac03e76367a73cb59bdd479b5a845e608a3fe8b7fc8e1b1968cc7311e19e4eb69d2d9ba8b5f65b684a7b6ca45c94e4264024e217fef1d47b5ffa3f7b2073e0c7ca4a9762a14ab6f4ab4183e89e8a52e018299a50332ae84391fbc62aff793abfa75aa7d87e1f4ac8e082ccafbe5ffb7ad9f86bc0f455ef96f5992e79c08e8f7b254210758c29beeab2005f876da1e990736b2f1a4d5618cc90ef4f88b1e9dd739c90ad32d0e488614a3423a955bae067a451256a1ea07a0cd1525eb0ff3266560c5f7a3e767594aaf907c76b21da66a4776a397c52aef779479cc018895f60d72817dce1c943502020a8c9c4b0af8a626a23a8dfa96cdf55f8ffe3e22a802d1043f04331dc1e63c85434b5e12a86c5e4aee80b1aa94d6fa7275245334d4d615daea3bec4d182704d475149f6ac848b2cce982066d96b8a061c5e695d6a3ac15b8e6027850c0f408e4de35b173729f8bef2361b8e3e757a0f0d6188e2537429632863a6ced185229ce2fc5c1916bc56c34741caeb5c2ff2a7910b57055df62e1d2139cebee6d3f24c24a89318605497d923c3b18730441706614fd2134831516401a10ac7b521a5ad5f8883d78db81d0bec983019ffb4da07c1e6d7248a5a94c1989ff342778408605e36fe242d6fce30f5aefe499c1ba511a2d38dc6b2bf581b50dc22d193feb661286ea223037c69629e45f069a5c7e2e363d7ff19e23e30eb2398c0b1017894caf0a71402b483e05d819aa3fc2d185080bf403c12712b4449c5b67ab866a94fe8b1fe91364ba3394d0b2eae616e5a40537c41780e3ad8daeee2feb36b626344ce1c88093e60624b49366ca93b7d98102cb05625ac531db5a1a0404b54de357ed27dc85384072f9f3929521bc556eb45d6de744b91d84857a5ce804c7c298beb14d93893aeff3ade2b0138fa26f68314cdc4c81ce6c52d3cbb649163812048fe2e9b859bcf763c109d684130c9dac3bfb52782d74d047c2b805d309c50f968c39924ee29c92f5c769ecb9f2bb2cd5fb5e005788f85a7b98ab85a9276646be3849555737126476ff0ab46b587d434f84edc89d623916ff5fa5ea375d0703a444ab7f555fb2581398b8845407645d38f976826fa9e4caa27785042b2328af01ac047f528c8613ea2bb3d06b40ff309f272fcdbc3b978322d9d6afdba579ba33066e13c91c92cb9e452f4e35f8b562e98198ae35874b9da442b7389d8a85e50c9a013b9712275e3c17c7eb03cea348785f8769e9be117b3ce9cd5fb5f6249c80be031585fd7d1e3c35d21624602084fd75d29d188c14b061e258db935169219d1cddc9f146a149a989a8d6626c669a2c955c4ef2cdbdf8aa0bf9172a75112a7a0d83fd567fcc361b1b57dfd2de7578730b00c77e282f244feab3460672026470c95d84d21d753c776731e06b2d2c7236f36ca3c19ac62ef94f28d0f7289ea6ec66130eed006f96ae52c3cd4e25959df7e630c785c9cb63a26a5e2aaa22da1fe3b63e75f89b51a86cab7b399790a173f27ab7bca6ba3c3ce199ff69f6d77ba7203a99827ecedb8489803dd141ba741d433797f2cfd871b2c8bcb330d49243b35d32e4776b5aaea51470ed46738415c246156a30dc15ffa6e857e04acfb9f7312b7d5d910c37e8e90d8bce631529fdf71254949faf46e464cc9b05dc2b4d83ace13b55e3cdaa13cd5786e1a103f547b2101408bdb2b706228bb19b7fd4dc351e0e58a9eb194a5525467a630eb5a9b048f5b9ec1aef1b0679bd72066406f18cd3485d80745d6fb72f9b4a55b6426dd28f9bef23ee5d4248a1e9d8d0ece096d04e335f96e650c1cdb99228de0354ad6f4747299d71030bee88888f381e0da3205430170c578556c29053b1f813f42670cf4d4fbd3262f2e6542086e2ea066109bd592c1f2e3bceef9504f1e08690706945b4afa8f16cdcc6a61c1c46d836eb97e5e17393ce18be589217a949e89f4aa250ace98a7812bfbd18176f5286e8088c18f486614910dc011be3974c1e02bb25ab1fb59172f9b706def160e023a1aff0574e3f6e4f0211b069e32b3139ee3e835022a21cffaa0120c60d79736195556a6f9daad15f4740b161e85de87f41f6ffdf31570c4cc70a995f6933938f280591c21013756a4a0c84a62a5745a298cd2732ef360382ba42965b8527d8542bac42df7994eaec2e0b5764705c1b964cd476276655866a76bc92a12c0471a1aae8802cf4e56fbd737ab217fd57e3b06857f16908ca0189831b86f3a3469b437454c2e4042bcfc0223bcebcf136ad0fe4849f12a9c2f568be0a3ae10f1cdd7c0b0b91ec14bad52cd77c95e1e5a9da9bdf4582ab902785e6f8f0981cbf068d02febe60a0a5c215c84ebc5ac7b45c2ba42b28528fbf51acaa0b65defd2919ac567f1e06ac6a5589a4e3fdd44283c14a900e8a1e502142f3800c3ed78e9390bba15bbd306e98675cb3f90eb092e8161b160aacb5fb6a0b7d255cd74e97fa9e2e98f083a82a616174efec80cd243870ee5a6673211bbf876ffbba1c103fec861ad0cb141c015322a8e19ccf727bc4fe7d0384af0f6c74258badf0aa924eeff0e067de37c2690c3f9ffed57917632d47fc0a2b15d24501c9af70547c7887fb75724bf16fc9e2cbf1b0d0e9856f961ac7bc8389d30f80c5cd0c0cd14c39c783d7c9591c1a2d96b9b7a986c55deb4f61d165b1a8856c10c44a0cde3844e25a640bf0504e6baa977085d4215eeb64875cd3293133cb2926ef733507fb4bf18c5e73b31639be3efc492b65f6c5019dae79e52cc17a9b8eba6a8e269602212d93b1dc81dba15fbd89f502e96f93a9e56493b9326443fc1bc4bfea2243aa2a2144187acc599479e5e2acec0803e0a3a59462f42deb9b087b4836b788167ac31204f95ad0cf58af8d3e143ea7f1ca4c21de2347ecb92639ec6d03bddbfaa5a5cfcbd6d85e750d919b47a2558c0698d13828fce6d86dd51094ce4b4fb8722b812af5bd9977803bce6d3a4dd54f3a880f6f9d86c3686a54adc37dc9fdb570b4b36de0a9faa112b322f4c6363040294621ab13ccad874d419d72882055e7c288d8f5074100d1c87ccccd35745421119cfd7f7c969caf8ceadc2f82e058cd568dc43854bbcbebd29c63e09f44473a653d86265dac878a0c73574e0b88354e339c0b64cce2f0268dc95ec9ceaee3351734d18dbb9a14dada5eea7bde68604313d4b947f63c24b8b05b12e8a99afdbb930ba7ee48bf789fea1a741d93c41b0b65db8670885fb5e00f88ca0da3817818a688f5ac9824de98a1186e509e43374e6f7621e87f061639451626c7f27e6e1dac7b319b7c58e10b55cb7920f8085e01280f931608
letter	1798544074165610
\.
COPY public.standing_approvals (project, digest, job, name, reviewer, at) FROM stdin;
study	f8c4eb503a386eca10ee410c840aa715112c51e155d8afaf86a0f037ac869f6d	hj6hwhfs8a3	federated	owner	1798544073.8575358
\.
COPY public.submissions (job, filename, source, spec, git, cloned_from, overrides) FROM stdin;
1	job	{"name": "train", "code": ".", "command": "sh train.sh", "secrets": ["KEY"], "queue": "vision", "resources": {"gpu": 1}, "labels": {"team": "vision"}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":".","sites":[],"name":"train","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"vision","priority":0,"preemptible":null,"labels":{"team":"vision"},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":["KEY"],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":1.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"sh train.sh","helper":false,"optional":false}}}	\N	\N	\N
2	job	{"name": "fails", "command": "echo \\u00fcnlucky; exit 3", "retries": 1}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"fails","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":1,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ünlucky; exit 3","helper":false,"optional":false}}}	\N	\N	\N
3	job	{"name": "cancelled", "command": "cd $ROTA_CHECKPOINT_DIR; cat step 2>&- && exit; echo 7 >step; echo began; sleep 600"}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"cancelled","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"cd $ROTA_CHECKPOINT_DIR; cat step 2>&- && exit; echo 7 >step; echo began; sleep 600","helper":false,"optional":false}}}	\N	\N	\N
4	job	{"name": "paused", "command": "cd $ROTA_CHECKPOINT_DIR; cat step 2>&- && exit; echo 7 >step; echo began; sleep 600"}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"paused","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"cd $ROTA_CHECKPOINT_DIR; cat step 2>&- && exit; echo 7 >step; echo began; sleep 600","helper":false,"optional":false}}}	\N	\N	\N
5	job	{"name": "held", "command": "echo approved", "queue": "careful"}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"held","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"careful","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo approved","helper":false,"optional":false}}}	\N	\N	\N
6	job	{"name": "removed", "command": "echo removed"}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"removed","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo removed","helper":false,"optional":false}}}	\N	\N	\N
7	job	{"name": "sweep", "command": "echo ::metric loss=${{ params.x }}", "sweep": {"params": {"x": [1, 2]}, "metric": {"name": "loss", "goal": "min"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"sweep","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":{"params":{"x":{"values":[1,2],"start":null,"end":null,"step":null,"min":null,"max":null,"log":false,"integer":false}},"method":null,"metric":{"name":"loss","goal":"min"},"max_trials":null,"parallel":4,"seed":0,"max_failures":"unlimited","early_stopping":null},"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ::metric loss=${{ params.x }}","helper":false,"optional":false}}}	\N	\N	\N
8	sweep rnupeac6y6c	{"name":"sweep-0","params":{"x":1},"roles":{"main":{"command":"echo ::metric loss=${{ params.x }}"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"sweep-0","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{"x":1},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ::metric loss=${{ params.x }}","helper":false,"optional":false}}}	\N	\N	\N
9	sweep rnupeac6y6c	{"name":"sweep-1","params":{"x":2},"roles":{"main":{"command":"echo ::metric loss=${{ params.x }}"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"sweep-1","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{"x":2},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ::metric loss=${{ params.x }}","helper":false,"optional":false}}}	\N	\N	\N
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
1	1	0	main	0	local	[0]	succeeded		0	\N	31001	\N	\N	0	\N	f	\N	1798544068.3581877	1798544068.3729477
2	1	0	main	0	local	[]	failed	exited with code 3	0	\N	31005	\N	\N	3	\N	f	{"task": "main-0", "attempt": 1, "exit_code": 3, "signal": null, "cause": null, "summary": "main-0 exited with code 3", "last_lines": ["\\u00fcnlucky"]}	1798544068.4484167	1798544068.4539602
2	2	0	main	0	local	[]	failed	exited with code 3	0	\N	31011	\N	\N	3	\N	f	{"task": "main-0", "attempt": 2, "exit_code": 3, "signal": null, "cause": null, "summary": "main-0 exited with code 3", "last_lines": ["\\u00fcnlucky"]}	1798544069.4849162	1798544069.4926336
3	1	0	main	0	local	[]	cancelled	stopped by Rota	0	\N	31012	\N	\N	143	SIGTERM	f	\N	1798544069.538926	1798544069.581088
4	1	0	main	0	local	[]	cancelled	stopped by Rota	0	\N	31017	\N	\N	143	SIGTERM	f	\N	1798544069.6286333	1798544069.672083
6	1	0	main	0	local	[]	succeeded		0	\N	31020	\N	\N	0	\N	f	\N	1798544069.7380714	1798544069.7448697
8	1	0	main	0	local	[]	succeeded		0	\N	31022	\N	\N	0	\N	f	\N	1798544069.8163402	1798544069.8299356
9	1	0	main	0	local	[]	succeeded		0	\N	31023	\N	\N	0	\N	f	\N	1798544069.83013	1798544069.8376987
11	1	0	main	0	local	[]	succeeded		0	\N	31026	\N	\N	0	\N	f	\N	1798544069.9016068	1798544069.907857
12	1	0	main	0	local	[]	succeeded		0	\N	31027	\N	\N	0	\N	f	\N	1798544069.9699829	1798544069.9773862
15	1	0	main	0	local	[]	succeeded		0	\N	31070	\N	\N	0	\N	f	\N	1798544074.076264	1798544074.0897691
\.
COPY public.template_code (name, version, path, digest) FROM stdin;
greet	1	.	146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7
\.
COPY public.templates (name, version, owner, created_at, source, about) FROM stdin;
greet	1	owner	1798544070.0327876	{"code": ".", "params": {"to": "world"}, "command": "ls; echo hello ${{ params.to }}"}	{"name": "greet", "description": null, "params": {"to": {"default": "world"}}}
\.
COPY public.tokens (hash, id, owner, name, from_sign_in, created_at, expires_at, made_with) FROM stdin;
fd02e0c712ecf81471050aa1ffc4b7391dd4142bf38e16b6b5dba093c6c71aed	13913a9699	member	kept	f	1798544068.2708862	10000000000	\N
\.
COPY public.traffic (job, peer, sent, received) FROM stdin;
\.
COPY public.traits (trait, is_top, value, state, owner, queue, kind, folded, jobs) FROM stdin;
name	t	cancelled	cancelled	owner	default	job	cancelled	1
name	f	sweep-0	succeeded	owner	default	trial	sweep-0	1
label	t	site	succeeded	project:study	default	job	site	1
name	t	federated	succeeded	project:study	default	job	federated	1
name	t	train	succeeded	owner	vision	job	train	1
name	t	fails	failed	owner	default	job	fails	1
name	f	second	succeeded	owner	default	job	second	1
label	t	team	succeeded	owner	vision	job	team	1
name	t	sweep	succeeded	owner	default	sweep	sweep	1
name	f	sweep-1	succeeded	owner	default	trial	sweep-1	1
project	t	study	succeeded	project:study	default	job	study	1
label	t	site=south	succeeded	project:study	default	job	site=south	1
removed	t		succeeded	owner	default	job		1
label	t	team=vision	succeeded	owner	vision	job	team=vision	1
name	f	first	succeeded	owner	default	job	first	1
name	f	off	skipped	owner	default	job	off	1
\.
COPY public.tree_blobs (tree, blob) FROM stdin;
146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7	146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7
146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7	e85c20a82b13dd83ccbd0585e7ec1ec2c27e278c3cb7be31e994fc7fc2af72de
a746050856c98d0cbfdadb1a46c5b7963e673984fbd80a2e0d2261dcad16d874	a746050856c98d0cbfdadb1a46c5b7963e673984fbd80a2e0d2261dcad16d874
a746050856c98d0cbfdadb1a46c5b7963e673984fbd80a2e0d2261dcad16d874	cf11c9b1a58c1cbb844f83b87212679ddd9a664bb093edf49de745440004f094
664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2	6667b2d1aab6a00caa5aee5af8ad9f1465e567abf1c209d15727d57b3e8f6e5f
664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2	664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2
\.
COPY public.trees (digest, owner, stored_at, size) FROM stdin;
146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7	owner	1798544068.3006103	177
a746050856c98d0cbfdadb1a46c5b7963e673984fbd80a2e0d2261dcad16d874	owner	1798544068.3900821	10
664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2	owner	1798544069.9269054	5
\.
COPY public.unsettled_trees (digest, check_after) FROM stdin;
\.
COPY public.usage (seq, job_id, owner, queue, organisation, started_at, ended_at, gpu, cpu, memory, request) FROM stdin;
1	ysje9wjv9rz	owner	vision	\N	1798544068.3293447	1798544068.3729477	1000	1000	0	{"priority": 0, "preemptible": null, "timeout": 86400.0, "grace": 10, "submitted_at": 1798544068.316568, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 1.0, "gpu_model": []}]}
2	gwcefn752ts	owner	default	\N	1798544068.4344227	1798544068.4539602	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798544068.4277458, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
3	gwcefn752ts	owner	default	\N	1798544069.4578922	1798544069.4926336	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798544068.4277458, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
4	unk8nfwzyda	owner	default	\N	1798544069.5241854	1798544069.581088	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798544069.5165184, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
5	u5hwdsjnqjp	owner	default	\N	1798544069.6034248	1798544069.672083	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798544069.5975387, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
6	xxxx4sr9jyu	owner	default	\N	1798544069.7161496	1798544069.7448697	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798544069.710354, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
7	w5bmd83cfbh	owner	default	\N	1798544069.8067472	1798544069.8299356	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798544069.7922285, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
8	wbnwu3wtjsh	owner	default	\N	1798544069.8067474	1798544069.8376987	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798544069.7922285, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
9	j5shjaux89x	owner	default	\N	1798544069.883845	1798544069.907857	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798544069.8750288, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
10	e5b23sqjfyn	owner	default	\N	1798544069.957523	1798544069.9773862	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798544069.8750288, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
11	hj6hwhfs8a3	project:study	default	\N	1798544073.9621584	1798544074.0897691	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10.0, "submitted_at": 1798544073.7723498, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
\.
COPY public.users (name, organisation, is_admin, is_admin_by_group, is_disabled, unix_user, password, uses_sso, subject) FROM stdin;
member	lab	f	f	f	\N	scrypt:32768:b59f92427353164e6c576bd98a3d6d30:55e31f429b0b82f4efffb8b6076bc8724bd0a4ee2fd56d3b1cb00647b3019964	f	\N
former	\N	f	f	t	\N	\N	f	\N
\.
SELECT pg_catalog.setval('public.audit_seq_seq', 33, false);
SELECT pg_catalog.setval('public.events_seq_seq', 65, false);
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
ALTER TABLE ONLY public.early_letters
    ADD CONSTRAINT early_letters_pkey PRIMARY KEY (peer, project, number);
ALTER TABLE ONLY public.environments
    ADD CONSTRAINT environments_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.former_sites
    ADD CONSTRAINT former_sites_pkey PRIMARY KEY (project, site);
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
    ADD CONSTRAINT names_pkey PRIMARY KEY (seq);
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
ALTER TABLE ONLY public.questions
    ADD CONSTRAINT questions_pkey PRIMARY KEY (project);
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
ALTER TABLE ONLY public.traits
    ADD CONSTRAINT traits_pkey PRIMARY KEY (trait, is_top, value, state, owner, queue, kind);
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
CREATE INDEX jobs_removed ON public.jobs USING btree (seq) WHERE (removed_at IS NOT NULL);
CREATE INDEX jobs_reviewed ON public.jobs USING btree (owner, seq) WHERE (approval IS NOT NULL);
CREATE INDEX jobs_uncounted ON public.jobs USING btree (reports_to) WHERE (reports_to IS NOT NULL);
CREATE INDEX labels_by_key ON public.labels USING btree (key, job);
CREATE INDEX labels_by_value ON public.labels USING btree (key, value, job);
CREATE INDEX name_grams ON public.names USING gin (public.grams_of(folded)) WITH (gin_pending_list_limit='128');
CREATE UNIQUE INDEX names_by_name ON public.names USING btree (name);
CREATE INDEX needs_by_needed ON public.needs USING btree (needed);
CREATE INDEX outbox_by_job ON public.outbox USING btree (job);
CREATE INDEX record_by_hash ON public.record USING btree (hash);
CREATE INDEX template_code_by_digest ON public.template_code USING btree (digest);
CREATE INDEX tokens_by_owner ON public.tokens USING btree (owner);
CREATE INDEX traits_spent ON public.traits USING btree (jobs) WHERE (jobs = 0);
CREATE INDEX tree_blobs_by_blob ON public.tree_blobs USING btree (blob);
CREATE INDEX usage_by_end ON public.usage USING btree (ended_at);
CREATE UNIQUE INDEX users_by_subject ON public.users USING btree (subject) WHERE (subject IS NOT NULL);
CREATE TRIGGER name_gone AFTER DELETE ON public.jobs FOR EACH ROW EXECUTE FUNCTION public.name_gone();
CREATE TRIGGER name_new AFTER INSERT ON public.jobs FOR EACH ROW EXECUTE FUNCTION public.name_new();
CREATE TRIGGER tally_gone AFTER DELETE ON public.jobs FOR EACH ROW EXECUTE FUNCTION public.tally_gone();
CREATE TRIGGER tally_moved AFTER UPDATE OF state, removed_at ON public.jobs FOR EACH ROW WHEN ((((old.state <> new.state) OR ((old.removed_at IS NULL) <> (new.removed_at IS NULL))) AND true)) EXECUTE FUNCTION public.tally_moved();
CREATE TRIGGER tally_new AFTER INSERT ON public.jobs REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION public.tally_new();
CREATE TRIGGER trait_gone AFTER DELETE ON public.jobs FOR EACH ROW WHEN ((old.state = ANY (ARRAY['cancelled'::text, 'failed'::text, 'skipped'::text, 'succeeded'::text]))) EXECUTE FUNCTION public.trait_gone();
CREATE TRIGGER trait_joined AFTER UPDATE OF state, removed_at ON public.jobs FOR EACH ROW WHEN ((((old.state <> new.state) OR ((old.removed_at IS NULL) <> (new.removed_at IS NULL))) AND (new.state = ANY (ARRAY['cancelled'::text, 'failed'::text, 'skipped'::text, 'succeeded'::text])))) EXECUTE FUNCTION public.trait_joined();
CREATE TRIGGER trait_left AFTER UPDATE OF state, removed_at ON public.jobs FOR EACH ROW WHEN ((((old.state <> new.state) OR ((old.removed_at IS NULL) <> (new.removed_at IS NULL))) AND (old.state = ANY (ARRAY['cancelled'::text, 'failed'::text, 'skipped'::text, 'succeeded'::text])))) EXECUTE FUNCTION public.trait_left();
CREATE TRIGGER trait_new AFTER INSERT ON public.jobs FOR EACH ROW WHEN ((new.state = ANY (ARRAY['cancelled'::text, 'failed'::text, 'skipped'::text, 'succeeded'::text]))) EXECUTE FUNCTION public.trait_new();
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
ALTER TABLE ONLY public.questions
    ADD CONSTRAINT questions_project_fkey FOREIGN KEY (project) REFERENCES public.projects(name) ON DELETE CASCADE;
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

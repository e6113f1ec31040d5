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
    AS $$ BEGIN INSERT INTO names (seq, name, folded) VALUES (new.seq, new.name, new.folded)
        ON CONFLICT DO NOTHING; RETURN NULL; END $$;
CREATE FUNCTION public.tally_gone() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN DECLARE gone record; BEGIN FOR gone IN SELECT state, owner, queue, kind, is_top, count(*) AS jobs, max(seq) AS seq FROM (SELECT seq, state, owner, queue, kind, parent IS NULL AS is_top
        FROM earlier WHERE removed_at IS NULL) AS kept GROUP BY state, owner, queue, kind, is_top LOOP DELETE FROM tallies WHERE state = gone.state AND owner = gone.owner AND queue = gone.queue AND kind = gone.kind AND is_top = gone.is_top AND true AND jobs = gone.jobs;
        UPDATE tallies SET jobs = jobs - gone.jobs,
        newest = CASE WHEN newest <> gone.seq THEN newest ELSE coalesce((SELECT seq FROM jobs WHERE state = gone.state AND owner = gone.owner AND queue = gone.queue AND kind = gone.kind AND (parent IS NULL) = gone.is_top AND removed_at IS NULL
        ORDER BY seq DESC LIMIT 1), 0) END
        WHERE state = gone.state AND owner = gone.owner AND queue = gone.queue AND kind = gone.kind AND is_top = gone.is_top AND true; END LOOP; END; RETURN NULL; END $$;
CREATE FUNCTION public.tally_moved() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN DECLARE gone record; BEGIN FOR gone IN SELECT state, owner, queue, kind, is_top, count(*) AS jobs, max(seq) AS seq FROM (SELECT seq, state, owner, queue, kind, parent IS NULL AS is_top
        FROM earlier WHERE removed_at IS NULL EXCEPT SELECT seq, state, owner, queue, kind, parent IS NULL AS is_top
        FROM later WHERE removed_at IS NULL) AS kept GROUP BY state, owner, queue, kind, is_top LOOP DELETE FROM tallies WHERE state = gone.state AND owner = gone.owner AND queue = gone.queue AND kind = gone.kind AND is_top = gone.is_top AND true AND jobs = gone.jobs;
        UPDATE tallies SET jobs = jobs - gone.jobs,
        newest = CASE WHEN newest <> gone.seq THEN newest ELSE coalesce((SELECT seq FROM jobs WHERE state = gone.state AND owner = gone.owner AND queue = gone.queue AND kind = gone.kind AND (parent IS NULL) = gone.is_top AND removed_at IS NULL
        ORDER BY seq DESC LIMIT 1), 0) END
        WHERE state = gone.state AND owner = gone.owner AND queue = gone.queue AND kind = gone.kind AND is_top = gone.is_top AND true; END LOOP; END;INSERT INTO tallies (state, owner, queue, kind, is_top, jobs, newest) SELECT state, owner, queue, kind, is_top, count(*) AS jobs, max(seq) AS seq FROM (SELECT seq, state, owner, queue, kind, parent IS NULL AS is_top
        FROM later WHERE removed_at IS NULL EXCEPT SELECT seq, state, owner, queue, kind, parent IS NULL AS is_top
        FROM earlier WHERE removed_at IS NULL) AS kept GROUP BY state, owner, queue, kind, is_top 
    ON CONFLICT (state, owner, queue, kind, is_top) DO UPDATE SET jobs = tallies.jobs + excluded.jobs,
    newest = CASE WHEN excluded.newest > tallies.newest THEN excluded.newest ELSE tallies.newest END; RETURN NULL; END $$;
CREATE FUNCTION public.tally_new() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN INSERT INTO tallies (state, owner, queue, kind, is_top, jobs, newest) SELECT state, owner, queue, kind, is_top, count(*) AS jobs, max(seq) AS seq FROM (SELECT seq, state, owner, queue, kind, parent IS NULL AS is_top
        FROM later WHERE removed_at IS NULL) AS kept GROUP BY state, owner, queue, kind, is_top 
    ON CONFLICT (state, owner, queue, kind, is_top) DO UPDATE SET jobs = tallies.jobs + excluded.jobs,
    newest = CASE WHEN excluded.newest > tallies.newest THEN excluded.newest ELSE tallies.newest END; RETURN NULL; END $$;
CREATE FUNCTION public.trait_gone() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN IF EXISTS (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, -1 AS change FROM earlier WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) THEN INSERT INTO traits (trait, is_top, value, state, owner, queue, kind, folded, jobs)
        SELECT trait, is_top, value, state, owner, queue, kind, max(folded), sum(change) FROM (SELECT 'name' AS trait, name AS value, folded AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, -1 AS change FROM earlier WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job  WHERE removed_at IS NULL UNION ALL SELECT 'project' AS trait, project AS value, '' AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, -1 AS change FROM earlier WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job  WHERE removed_at IS NULL AND project IS NOT NULL UNION ALL SELECT 'label' AS trait, label.key AS value, '' AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, -1 AS change FROM earlier WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'label' AS trait, label.key || '=' || label.value AS value, '' AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, -1 AS change FROM earlier WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'removed' AS trait, '' AS value, '' AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, -1 AS change FROM earlier WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job  WHERE NOT removed_at IS NULL) AS each_trait
        GROUP BY trait, is_top, value, state, owner, queue, kind HAVING sum(change) <> 0
        ON CONFLICT (trait, is_top, value, state, owner, queue, kind) DO UPDATE SET jobs = traits.jobs + excluded.jobs;
            IF FOUND THEN DELETE FROM traits WHERE jobs = 0; END IF; END IF; RETURN NULL; END $$;
CREATE FUNCTION public.trait_moved() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN IF EXISTS (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, -1 AS change FROM earlier WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded') UNION ALL SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, 1 AS change FROM later WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) THEN INSERT INTO traits (trait, is_top, value, state, owner, queue, kind, folded, jobs)
        SELECT trait, is_top, value, state, owner, queue, kind, max(folded), sum(change) FROM (SELECT 'name' AS trait, name AS value, folded AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, -1 AS change FROM earlier WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded') UNION ALL SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, 1 AS change FROM later WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job  WHERE removed_at IS NULL UNION ALL SELECT 'project' AS trait, project AS value, '' AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, -1 AS change FROM earlier WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded') UNION ALL SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, 1 AS change FROM later WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job  WHERE removed_at IS NULL AND project IS NOT NULL UNION ALL SELECT 'label' AS trait, label.key AS value, '' AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, -1 AS change FROM earlier WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded') UNION ALL SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, 1 AS change FROM later WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'label' AS trait, label.key || '=' || label.value AS value, '' AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, -1 AS change FROM earlier WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded') UNION ALL SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, 1 AS change FROM later WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'removed' AS trait, '' AS value, '' AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, -1 AS change FROM earlier WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded') UNION ALL SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, 1 AS change FROM later WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job  WHERE NOT removed_at IS NULL) AS each_trait
        GROUP BY trait, is_top, value, state, owner, queue, kind HAVING sum(change) <> 0
        ON CONFLICT (trait, is_top, value, state, owner, queue, kind) DO UPDATE SET jobs = traits.jobs + excluded.jobs;
            IF FOUND THEN DELETE FROM traits WHERE jobs = 0; END IF; END IF; RETURN NULL; END $$;
CREATE FUNCTION public.trait_new() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$ BEGIN IF EXISTS (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, 1 AS change FROM later WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) THEN INSERT INTO traits (trait, is_top, value, state, owner, queue, kind, folded, jobs)
        SELECT trait, is_top, value, state, owner, queue, kind, max(folded), sum(change) FROM (SELECT 'name' AS trait, name AS value, folded AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, 1 AS change FROM later WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job  WHERE removed_at IS NULL UNION ALL SELECT 'project' AS trait, project AS value, '' AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, 1 AS change FROM later WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job  WHERE removed_at IS NULL AND project IS NOT NULL UNION ALL SELECT 'label' AS trait, label.key AS value, '' AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, 1 AS change FROM later WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'label' AS trait, label.key || '=' || label.value AS value, '' AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, 1 AS change FROM later WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job , json_each_text(labels) AS label WHERE removed_at IS NULL UNION ALL SELECT 'removed' AS trait, '' AS value, '' AS folded, job.parent IS NULL AS is_top,
        state, owner, queue, kind, change FROM (SELECT name, folded, project, labels, removed_at, parent, state, owner, queue, kind, 1 AS change FROM later WHERE state IN ('cancelled', 'failed', 'skipped', 'succeeded')) AS job  WHERE NOT removed_at IS NULL) AS each_trait
        GROUP BY trait, is_top, value, state, owner, queue, kind HAVING sum(change) <> 0
        ON CONFLICT (trait, is_top, value, state, owner, queue, kind) DO UPDATE SET jobs = traits.jobs + excluded.jobs;
            IF FOUND THEN DELETE FROM traits WHERE jobs = 0; END IF; END IF; RETURN NULL; END $$;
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
    folded text NOT NULL,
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
1	1	\\x7801a554db6eda4010fd15b4cf716c02c869a43e187b092ec66bf992a68168c5c504376023efd2b442fef7ce8e53032a6f0884d667863367ceccfa40e44cbc0bf2d09a1c483edba67022db59966b06b9699159f9f64bc588be17a53ecf727d3e136b15d116ea57ac5bb284ecdb1a2c0b3923af807f14e5fb322b15992eb73b5d0534218b325d6aeb629bea7951cab58ec79fc55ce86f33f8de9b72fef191c2b97d5b6bd015912a94e64ac781043fe221f313bf9f0c0634a48eaad056096c1c703f19f3781852cb891a7c3cf22ee22ca07edfb3a28b4120a2cf417831160f1076fd38b458f05fbdef2cf41c1eb92ff428c18a621a72cb7142c4eecc5b033e287b5cc70216c62a7677dffbd255ed0434e6becf1c7aec44419fe917a94ee217e942e7e58953df0918683f13f2705616f35c74f664241aca455941c86c1e40474a5fd325f862337fe03e2ae430258bcd5ec8b49c9207785063c4f3644adafffac7b29d2979ad6ea6b88675aefcb34be174fc1344b37c99fe06d0a82ae54e68f923550677143581127e867accb6bc73e8d1638c47cc1e8191eec0b7c6287e5328463b712ceed027d7a69c850ec54905b6cbfb49c4c10c5594c516ffc6faea116a9f78d344ad38a6e3a036b70143e66121b5d10de8fa0e7d6e5a40ea80d210a70d7ea95c687702c7752124dad1f83625e0c80e2e9000fc5055afe80976f0e4466edfa39f9d201b7a840558120749cc1d179bbbee5e167bb9db4bd1f4630fa93dc2cdba8a7fb14e17efbb22cb4fa8872c8a076eede175a29595ab6c9336aa632b1aa149d7f1d6af5018046cc9261332cbdf04ccf650afcca9fe66862db129a4f8da9e1e57a211a386df325a4d2ee454c08c1307da89baad9d9b165e5a55725e1452ad52d7ecf4e646cfd4daabde52eb9a8b9ef6e5ce58699dfb4ec7e8ae9666c76c93ea2f34d9b316
2	1	\\x7801a5545d739a4014fd2bcc3e87801a6a62a70f086ba422bbc3479a46323b8818a80a0e0b6d320effbdbb4b8a3af5cdd1719673afe79e7bee5d0ea08ae8868291b438803cda25ec04765196cb2ab8914054befde631a0d4b4549659ae2c239af2881cf3df244e0b29ac55751de7db3ade7c7c9592f7ac92063c581655045ed9e14f516e5659c9a9956ab7577840a65551262b392d7689921765952ae2f8ab5852a5eeb36f9daedfeea332a24aefb655a470225136e7aa0e00fff4a7c8099c71309940179abc428f27a039264e3027fed485bae975f87c665fc41186ced8d6bd8b4146049fb17b31e64f046c39beab23fc5fbd1fc8b54de2592ff02841f77ce812dd345d81f587b72afb08d9f3368691ebf358ff5e7bf8c2dbc1d0278e834c78ec84439fe917a94ee217e95cf3e58940c7c488693f13323a2b2bf22ce1ecc948642157c8c22e3208661d717d5d97cc17033913eb91238710c4db9a56491982117be06314e745087afffa1765b510bc3637a158ca36b7fad827ec74fc138b66f92a7967a0da34dc1d577766bc8cd858a189292167a88d0cdd3e871e6d8488878c1933d29a38fa5c88df169cd1084c9d98f0c9322041ae09c5a4b0619171e01166062f8a7c9d7c4763fec86a9f78d34575df8773dc9adb812eb24521bed11d6839267cee5a10d41842574c9bf9c57359bb0b764c0b5a093b3adf42c01cd9b30b44197e689a57e189e8e0c9f2acb10d3f3b116c5d4914f838f0896989deaebb96455dedeb8a76dcc6141a33b15857f1c769126ff645969f504f91e74facd6c2eb447327d7d936e954fbba37131e5dc7dbbe4fd91cd8926c335a65f91b65a33db41b73aabf1ba144b74545bff5c2e3467462f8ec2555ea72594ec398c5c019ed825f56ed46127796975c1645c537e96e38d096aa36947b6b6d25df0d634d7ee8ab6b79703f18a877ebd57030ec81e62f54dfb71a
2	2	\\x7801a5545d6fa24014fd2b649e4b41adc176b30f0863654586f0d1ed569a0922165605c30cdd3686ffbe33431735eb9bd198e1dcebb9e79e7b8703a031d910f0202d0ea08877293b815d9c17b20a6e2410576fef3c06949a54ca322f94654c321e9113fe9b26592945b5aaae93625b279bcf6f52fa915369c083554963f0ca0e7fca6ab3ca2b4eadd0dd5ee10199d0b24a577256ee52a5282b9a29e2f8bb5c12a5eeb36f9daddf46711513a57fdb2a523891285b705507e0fe0aa6c8099d713899400f9abc428f27a0b98b9d708e83a90775d3eff0f9ccbe8823173a635bf72f0619117c76bd8bb1602260cb093c1db9ffd5fb893cdbc4bef5028f12743f801ed64dd313585fbb55d947c89eb7311779018ff547c3fb116fc78501761c64c263271cfa4abf487512bf48e7992f4f183aa68b98f633210f6765459e259c3d1989dcef64b91e32b0cb3ae2faba2e992f067226d623470e1148b635a169158107f6c0c728ce8b08f4fef52fca6a11786d6e22b1946d2efddca7ec74fc138be6c52afd60a0da345c86a73b335e466cacb08a29c167a88d0cdd3e871e6d84b08f8c1933d29a38fa5c88df969cd1084d1d9bf0c93220469e09c5a45cc3c2e3d0c7cc0c5e14053afe81c6fc91d53ef1a68bea4100e76e3bc90ef4902d0af18dee40cb31e173d782a07621f4c4b4995f3c97b5bb60c7ac2454d8d1f91601e6c89e5d20c2f043d3bc0a4f44074f966f8d6df8d58960eb4aa23070c3009b96e8edba6b59d6745f53d2711b5368ccc4625dc59f6469b2d9977971423d457e30b15a0baf13cd9d5ce7dbb4531de8fe4c78741d6ffb3e6573604bb2cd09cd8b37c2467b6837e6547f3742896c4b4abef7a2e3467462f8ec2555ea72594ec398c5c019ed825f56ed46127796975c9625e59b74a70d864b75a8c9bdf57025df69c950beefab6b79301a0cd4bbf54a1b683dd0fc058481b72c
3	1	\\x7801a554616fa24010fd2b845cfaa914d47ada36d70461ad9cc892057bbd6a4310b1702a782cf67a31fef79b1d3dd49c9fae9198656678f3e6cdcc6ee432e4732edf4aa38d9c85cb184ef2324c3345932f25392c5edf844f56d7bc502769a64e429e088f1289ff682a7d62d4d703a3478cbe4b2dc70f4c8bdd4951584abc8c5752fdfe42912e2ea4f83d2defa4384a72a925dd0bd7fe6d12bf86d99dc41731447fd6306d9197a1fc02f8bff2623e4d0b414a2d972b5538145ee6453c55927c19ab595e94898ac71ff984ab3c81a7fd93cf67c9dbaaa9d6ae76b5a80248108e3351cf4676bffb3dea0c9dceb0db258c9822434d04d0811b38c341e0f718d14dafb20ffaf6593b7589d3b175efac1380c893cbcefafc2e9a4131a653f79f7cdf28b3cdc0b39ec98182eef98405ba6932b4d55b571afc90f660e77329f385afdede2be9123f701c6a924325c2b40f3f0b75e43f0bc7cce7c780382676fb84c8ed495a8cb350d9a39628481769b98c1a810b15097e5595a08b419daef5202c9bb11c2dd6302dc558be8517d1463c8fc672ed6ffd90b6797333965fb697631ce75d6cf97b15c3e9f01178d36c1abf8351db6e45b399eef4451a1c3ae4044c8213ab4d0ddd3e353dd894061e35fa20a4d575f401925fe402d1189a7a609247cb20016526c14eb9861574865e006288a4625fbed28e7885dc47da545eddf7c9c0c54ea25cf809a3362612135d455a8e499eaa1230ce258461b7412f110be58ee098e4bc44392addc63228b28205e260df6cb72fa80956f0687956c726fb4a10ad4a4987be3bc43517793fb696f9ba5cad4b5e619f5e23ff8d1f2571345fe5697604dda39edfb576127e8cb45072962ee28ab5af7b7dd4e863b8bb9b18fa0043b248799966af1c24d8ec26e6987fd542b836f3927fa98d0f13519111bd9734a98a85982d2063c30176845b7329e1ce8a94933c2f85e2d7ad4673a2355b4a6dd69c2ad7ada8a9dcd4b599d268371adaf56cda6ab46af2f60fa0cac8fe
4	1	\\x7801a554616fa24010fd2b1b72e9a752406bedb5b926086bcb892c59b0d7ab3604112bad8281b5d78bf1bfdfced843cdf9e91a89596686376fdeccec5a1171f55a295764b856f27891ca93b288b35cd59553a2c4e5f31bf8146d5595da38cbb5715ccdc0a326f09f4cc817ce4233b2eea8d5f399e38591edf06b92c48254225d92c6cd894a4e4e48fa9e896b9226b382b4c90db83edec6e9739c5f936a9ecae80b1dd3968588952789ffab285f275909a434b1586ae0502b5194e9449d158b54cb8b52cc343cbe14e34a7b83a7d98a9779f23679d18cb36d2d1a0001e134877ad68aff33bc63dec0eb0cba5dcaa90d190c08607d3ff206fd28bce3d4b483dadeefb947edcca75ec73583a34e09441f7c7ed41776d12c15e326f3ffc9f78371d78e02e791ee289841487964da36475ba37da6cb1fd2ee6f7d3ee321f81a97177a03caf16918791eb3e9ae12307d841f85daf31f85e3f6e37d443d1bbb7d40e4ea202dc639a8ec5e4b54a48bb47cceacc8971501bfba4aa98bc5bcae730b96f54849e62b392de548b9922fd0463c0f478af1b77e4c6b8c94a7cde908c7791b2b7e2f5379da7d24bd593e49dfa551df6c401d6e7a3d488343879c2493e8c0ea32cb740f4db72e6351c0ac9e14d2e97a661fc9cf0b40b406b619d9f4deb168c4b84db153bee5449d411049312029eccb77d68157997b4f9bda6b8621edfbd849940b3fe1ccc54430d175a4e3d9f4a12e01e37c4a39765bea05b1b2dca13cce8a4aa01cb56e23452ab2940b5449fb7ab379424db0827b27703a2efda804d1ea946c10fa035c73c8fbb9b52c5662b912558d7d788dfc377e324b93d76591e57bd0772c08bbce56c2cf910625a7d93cad598766d0438d3e87bbbd89651fe490ccb34a64f9732525586f27669f7fdd42796d16a2fa668c7613519381de139dd4b132662391b1e1127608cb6a9c12dc5948392e0a018a9fb79badb1de6aabc6b43551cfdb494bfddad0a76af3b2d9d4cfa79376b36d289b3fb837c8a0
6	1	\\x7801a5545d739a4014fd2bcc3e8780a23566a60f086ba422cbf091a691cc8e1f184994b5b0a6ed38fcf7de5d52d4a96f8e8eb39c7b3df7dc73ef72407c56be97e85e991e503edba67042db5996ab3aba51d0ac78fd1031a4edcb429b67b9369f956b115117e2375dac9952a45bf6912ec573c1f80cbdc0e1172bde975921d834bedd6922a0969c15e9525db36daae5ace06b4d1edfd8bcd4deb6f0edb7f94ffe67d737b4d66d2d421344b2522e841c90ff231a112ff606f17088036c8b0a2d9140263ef5e2098d460136edb0c12763f7224e7cec0d5c33bc180422fce4071763d150c28e170526f1ffabf79d04ae4d43e7191f25986184036ada7620b176ef56878f943da9633e0922116bdf7dd13ba21d1f47d4f3888d8f9d08e833fd22d549fc225d603f3f52ecd93e01ed6742eecfcaca3c473a7b321255ca95b2fc8058d4878e84bea64bf0c522ded07910c821418bcdbee46991a07b78106394e769825afffa97658d04bd543789dcc33a17362085d3f14f10cdf265fa1b40bdaa843b81e98d4519b9a4521328a167a84b2cd33d871e5c426848ac3118e90c3d7322c56f9860b462dba4367e742c4c4960633929df72e8200e2998218a92c8a4dfc8403c42ed136f9aa8194578e2d7e63660405c59486c74033a9e8d9f9a1624b58f7120a70d7e895c68770ac7352bb9b4a3f12d41e0c80e2e5009f8a1aa5ea427b283472774062efeec44b23525491cf971446d47f676ddb5647bbedbf3b2e1b646d81acbc5ba8a7fb14e17ef3b96e527d423124643a7b6f03ad1c2c955b6491bd591198ea547d7f1d6af5098032cc9262b7996bf9630da43bd31a7fa9b112ae586f1f26b2b396e442346cc5ed1952617722a60960307daa9b8acc68d22efac2839678c8b4deaf48cee5ceff6d4d6aabb543bbd4557edb7f5956adc1986de592d7b46af85aabf796db208
8	1	\\x7801a5545d6fa24014fd2b64b28fa540adb56bd20784b1b2224306ec762bcd04112bad3286c1fd08e1bfefccd81d35eb9bd198f1dccbb9e79e7b8706d429fb60a0afcd1a50a69b9c9fc0262d4add04571a48abb79f22068c1dab8c79511af394ad4444cfc46f9eada8d6ef6ff2ba2a326d4d197b48c09706a3d826180e89d52640e455b44ec12b3ffca2d5c7a2a84415a3de6c0d11d0594dab7ca1afe826374a5ad52b431edfe99c1965c6bfd97baf7aef54f3d4b0aef7e20c41241594426003c21ff10805d360301d0e2186aea8608904340949309d907884a1ed460a9f8cfdb3380a6130f0ede86c9013c1e7109f8dc543097b418c6d14fe57ef3bc2be4b22ef051e24d8510c31b15d174beca6776df28f943dd9c742846311bbb9bf33ef443b218c491020171e3a11d067fa59aaa3f8593aecbe3c1118b821e2da4f84f44fcaca3c4f3a7b34125dca95b2428c1c12f28e843ed525f7c541c1d07b144893806cbd63755e25a0cfff8831caf32c01d6bffe65d96e025edbab44eee73eb7feb3cdf9e9f0108f16e522ffcd41b36d853bd80ec6a28c5c5ea9892b2127a88f1cdb3f851e7d8448849c3137d21b06f6448a5f53c1e84c5d9bb8f0c9732041d8857252a1e391c13422dc0c51546dbbea5942dfd0406470394776a907ec38869370efb70231f2656db1e40af402173eabae24750821960bc02d14b9dc81193fae28aba543caca047093b6fc4e318e376dfb2a6d924d3d799137f0e16773924d9544d3389cc6c4f564bb97dd54baabb7bb9a296e67049db1dcb58bf8b3559e7d6c69511e518f50140fbdbd859789164e2e8b75ae54c77634961e5dc6bb7fdbf239f0bd5917ac2eca37c647dbec97e858bf1aa1c6d6b4660f5672d8082546cc5e333595cb735ace2c07ce6967e2fe76af34798d45c939a5b5d8a4db5ea73b37bb3ddd5a7617fa6d2febea5f6fcca5deb9ef74ccdbe5a2d7e959a0fd0babb6beb4
9	1	\\x7801a5545d6fda3014fd2b91b5c7a609501686d48790989211e2c8095d5752597c84921662149b7513ca7f9f6d3a031a6f880839e75ece3df7dc6bf6804fd93b035d63b207e574938b13d84c8bd2b4c18d01a6d5eb2f1903d68e55d6ac28add994ad64c49ccbef7cbea246b7bbc97955cc8d3565ec3e035ff618a52ec1b04f1a7506645e45f914bc88c307adde174525ab587cb3b564c0649c56f9c25cd14d6e95b4e22b4b1ddfe88c599bb678aab7ce57dedc7e74acc6ed419c25899482520adc83f8673a40d138ea8dfb7d88a12f2b3464021ac5241a8f483ac0d0f5138d8f86e1451cc530ea856e72312888e0538c2fc6d2be828328c52e8affabf703e1d02749f00c8f12dc248598b8be8f15d6746e6df151b24787588c702a63cdce57bb23db89614aa208f9f0d889843ed32f529dc42fd261fff991c0c88f91d07e26a47b5656e505cad99391984aae921563e491587424f5e92e852f1e8afac18344f61998af778ce75506bae2458e519d271968fceb5f957532f052df646a3f0fb9fccf3617a7e38f44b42817f96f01da752dddc16e349465d4f22a4d4209394343e4b9e139f410224412e40d8591413f72474afc9a4a466fecbbc4878f810709c23e54938abd80f4c6091166c8a27adb65e9a686bea39ecc10d8895d3aeaa6291cc507bf358851a86acb25d76010f9f04977a5aac51062b500c242992b1c9888e38a32ae1cd256664098b415778a097c5fd72fca26d5d4639004bd107e36a7d87449344ee3714afc40b57bdd4da53bbedd71a6b9bd01f4866ad7aee29faff2f9fb9616e509f50025693f3858789d68e9e4b258e75a75ea2643e5d175bc877f5b3107b137eb82f1a27c6562b4fbc3129dead72334d89a7276dfc88e1ba1c5c8d91bb6a173454e2d98d5c005ed44de5fe7c650d758969c51cae526dd39adf6cc6e3b6663d95e9877cebc6d7e6bda4bb3d569b5ecbbe5c269390d50ff05ee2cbafe
11	1	\\x7801a554ef6fa24010fd5708b98fa5803f4eeba59720ac951359b260af576d36a85869152c607b8de17fbf99b5879af3d3351a5ddf8c6fdebc9965271761fe9ccb1d69bc9393701dc1495e8771a268f2852487d9e32bc664759b67ea344ed469982f31a2ccf0339a2d53a9d3790d57db484aae6bdf2481ccc32294be7f613430381d05de28e096cd5484f15f590adf0f70784bb3e7799c614db5586f540c28799166d15c59a6eb484dd2ac58aae2f8944e7375f306efd9d37be3e5aafdf2aeea977ba92a12093d09caddc9deafa04fdd91db1df57a84110b2be89840871e7747431ef419312cbfc28703e72c4e3de2761dc33f1b042272e7b1b3b1a02760db0d9841bd7feafda4ccb1b86fdf938304c30f08e386653181d55a971abc84ece13ee6511660acd6feaa8bf97824e0ae4b2d72e804a18ff4b35447f1b374ccbabfe5c4b53c0ada4f84744eca8a3c5b387b341245c815b23c464dee4147a8afea127c31a9dbb36f10d94de4d96a9b175136913bf003c728cee389acffed1fcb6a5713f9a1bc98886ddde716ef9b084e873f41344ee6d16f00b5b2c46133c31d60998355a0849fa00e350de714ba7128e53e350760a4dd738da110bf4a91d11c5906b7c8ad6d124e9945c4a43cd3e6dd91cfc10c2c8a4bff8376f127d43ef2a68a1a414086dededc0a64d4118570a32bd0762d7257b520a83d42989836f885b9d0ee188ecb342f841d956f13191cd9c005ca01df95e583f04474706bfb76d7211f9d08b6aae4e1be62ddcf5dcb745b6cb6455e719b7d620ec462e1f3e0bff967cb68f6bc49e3e488ba4ffda067ef2dfc9c68747211afa24a7560f803e1d1e778f70f5a98032cc92ace8b3879ccc182dd7e638ef5572394f2555ae4d7fae4b01195189cbda449552ee494c02c060eb463716b2e247167b1e4344d0b74bcd1aa37a75ab3a5e88be65c69b4664de5aaa62d947abb5ed71a8b79abded2e5f20f92cabf62
12	1	\\x7801ad55616fda3010fd2bc8dac7a621504657691f42624a46882327745d496505124a5648506cb64e51fefb7ca60ba0f18d0a04e6ee78f7eebd335448c4fc95a3bbd6ac4279bc49e5096de22cd7dae8aa85e2f2e517e490bee3a53ecf727d1ef31564b405bc2e62d18ad0a78a92d064140f995147484f621143b62ce4fbb33cfc2ecad7242b015b179bad0e098d8ba24c136d556c523d2f4ab1d2d5f16731e7fa4b229fabed6dffad335f26ba71bda7a4031020a739d0aa90ff231c116fea0da6c321a6d8860e06149089cfbce98485238a4d3b68e293b17b364e7cec0d5c33389b9440f8d1a76773e150851d2fa426f1ffebf79d50d76681f3840f14cc20c49499b64d55acd3bf6ecb87a23dd9e77c4243c8756e3f1b1d18c7c721f33c62e3c324107a2f3f0b75943f0b47eda707863ddb2792fb0991bb93b6aace51ca1e59a229ba8a964f89c57c3911f06ba694ba58c41b3af710a922b458efb848cb08ddc90f60a33acf2264fc9b5fb53522f45c5f456a2bf7b5e2cf3695a7c3976436cb93f44d06db750dea50d31b431bb5b28a9364c24ea22eb14cf73474ef12c202628da590ced033278afcba00446b6a9bccc60f8e8519a136564ef996c306d3804931a029acbce3f9d390d98eca5fb6da59bedd09de20abcb04437d04aabecc4a2e1aec6f64004348f023479bac198678e2ef57a20952e22a79e01e3641c7b3f16323bc12c4c798aa1d952e43ad3469268fab820b6562e37684a48f5b79edb98c5775fdac9c54ba3f38813370f1bbfe0aad6949a6e187295eecc489e4d6085b63751d2e7274b14a17afdb22cb8fdc1c91201c3a7b092f3314945c66ebb451243483b1d2e832dcfddf80f441aef63ae322cb5fb8b4b6daeff931ffc6c2165f17827f35a2c3463464c0fb56bbd5d4ca9a5a222bc325ec0c7e628cab96faa58196f3a210b04937fd6e6fdeeef53563d94bb49bfea2a77de9b4975af7b6db6ddf2c937eb76fa0fa2f4753f226
15	1	\\x7801a554ef6fda3010fd5790b58fa48102a3abb40f21312523c49163baae5045fc08252b24340e5b27c4ff3edfa533b0f1654244c8797779f7eef9ec1d2926f24592dbca6847d2c93a562bb29e24a95123d50a99e4cf3f2046ccadcccd69929ad3895c42c498c17f3c5b66950f9c092b0a5d4101cab362429ed4e26796bfcc931c08cd62bd312160c822cbe3b9b1ccd6b1996679b13471f93d9b4a53ced4d37e6dbe6d5e5f3f6eccfa55a9c304222c9682961d09be891ef3877e67d8ed524e1da85087043608227f3888448f53cb09353ee87b67711650bfe359e1d9a022a20f013f1b135d845d5f708b05ffd4fbcab8e728431ee94182150aca23cb713862d7edab9afaa1ec41190b181710bbbef9586f423b011591ef33871e3a01e83dfd2cd551fc2c1d771eef23ea3b0153da4f84dc9e94c53c179d3dda1203e5a2ac80333b0a5447a04f77a97cb199df75ef00d98dc96cb595459c8fc9ad7a816dc4f5684cea7ffac7b28d3179da57c7388a656ef16b13abd5e123154dd279fca6c0da7e0fee70cbef43199c53d4a4944427a8c76ccb3b85ee3cc6a290d97d65a4dbf5ad018a5f65c0680f1d2b72e8bd6bd3887187e24e05b61b758661a4cc80a230e95f58075e55ed236f74d412820e82d25c0d72e6612198680dbabe431f740b481d50ca71b7955f90abda1da9e5329305daa17d1b13e5c8461d20a9f01d982793a2b44c66db6289f18363d5ff25c1b3f917c953e9bb3eecca004cd30dc11580ea51425507d1d87b37743b1e7d3718d3f4876c2882a1881c172dbfecb650dd6fb685d4dc768fda7d9cf78bf867cb78f6b2c992f488bac742d175cb9dbd4c346cf02259c55ab5b0c23e7a74196f79b9eff7701faf125924e9b35413b72b07f958bf9eac8a5c6585fc5c1f1f06558b8191acd42a3a57e5ec1533cea1a21dc11dd2a856f02a8192d32c2b60c09bed466b5a6bb58dfaa235379aed59cbf8745d5b188d9b46a3d65cccdb8d769dec7f03cef5e18e
\.
COPY public.audit (seq, at, actor, action, target, detail, allowed, address) FROM stdin;
1	1798593732.7541428	owner	organisation.set	lab	The laboratory	t	127.0.0.1
2	1798593733.7565	owner	user.add	member	organisation=lab, password=***	t	127.0.0.1
3	1798593733.7769566	owner	user.add	former	is_disabled=True	t	127.0.0.1
4	1798593733.834206	owner	queue.set	vision	{"guarantee": {"gpu": 2.0}, "ceiling": {"cpu": 8.0}, "max_time": 86400.0}	t	127.0.0.1
5	1798593733.8660083	owner	queue.set	careful	{"review": "always"}	t	127.0.0.1
6	1798593733.8960652	owner	queue.grant	vision	member to org:lab	t	127.0.0.1
7	1798593733.906012	owner	queue.grant	careful	reviewer to member	t	127.0.0.1
8	1798593733.996396	owner	token.create	34a947ccfa	for member, until 2027-03-30T01:22:13.987Z	t	127.0.0.1
9	1798593734.0791752	owner	secret.set	KEY		t	127.0.0.1
10	1798593734.1371772	owner	code.upload	146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7		t	127.0.0.1
11	1798593734.1704938	owner	job.submit	ga87tbwwega		t	127.0.0.1
12	1798593734.4079452	owner	job.submit	u2uhfg8aras		t	127.0.0.1
13	1798593735.5686827	owner	job.submit	sh8qskfhvp5		t	127.0.0.1
14	1798593735.7084687	owner	job.cancel	sh8qskfhvp5		t	127.0.0.1
15	1798593735.780715	owner	job.submit	vs35apncvdj		t	127.0.0.1
16	1798593735.930576	owner	job.pause	vs35apncvdj		t	127.0.0.1
17	1798593736.0363579	owner	job.submit	crj37a3z637		t	127.0.0.1
18	1798593736.0803287	owner	job.submit	jm92tqtyp93		t	127.0.0.1
19	1798593736.2364216	owner	job.remove	jm92tqtyp93		t	127.0.0.1
20	1798593736.302374	owner	job.submit	ef27wbb5cg5		t	127.0.0.1
21	1798593736.584872	owner	job.submit	qed5nqm29ey		t	127.0.0.1
22	1798593736.9237916	owner	template.publish	greet	version 1	t	127.0.0.1
23	1798593737.5815718	owner	site.init	north		t	127.0.0.1
24	1798593737.869978	owner	site.rotate	north		t	127.0.0.1
25	1798593743.8714378	owner	site.invite	south		t	127.0.0.1
26	1798593744.5301478	owner	project.create	study	{"add_sites":["south"]}	t	127.0.0.1
27	1798593745.0367773	owner	project.variable	study	rounds: peer_writable	t	127.0.0.1
28	1798593745.0753288	owner	project.secret	study	SHARED: set	t	127.0.0.1
29	1798593745.2852333	project:study	job.offer	sc7q4xpqq6p	from south	t	south
30	1798593745.3778887	owner	approval.standing	sc7q4xpqq6p	ac4e349f84ecf000373b15a6250bd88605a4b7e76549a2b2ce4e084a06f31cd3	t	127.0.0.1
31	1798593745.3779485	owner	job.approve	sc7q4xpqq6p	ac4e349f84ecf000373b15a6250bd88605a4b7e76549a2b2ce4e084a06f31cd3	t	127.0.0.1
32	1798593747.286383	owner	site.init	north		t	127.0.0.1
\.
COPY public.early_letters (peer, project, number, at, size, topic, body) FROM stdin;
\.
COPY public.environments (id, sealed) FROM stdin;
\.
COPY public.events (seq, job, at, kind, message) FROM stdin;
1	1	1798593734.1472688	submitted	submitted by owner
2	1	1798593734.1973767	starting	attempt 1 is starting 1 task
3	1	1798593734.2586598	running	attempt 1 is running
4	1	1798593734.2715545	stopping	saving its outputs
5	1	1798593734.3381882	succeeded	every task succeeded
6	2	1798593734.3949275	submitted	submitted by owner
7	2	1798593734.4197571	starting	attempt 1 is starting 1 task
8	2	1798593734.4608464	running	attempt 1 is running
9	2	1798593734.4608464	task_failed	main-0 exited with code 3
10	2	1798593734.4608464	queued	main-0 exited with code 3; retry 1 after 1s
11	2	1798593735.4623008	starting	attempt 2 is starting 1 task
12	2	1798593735.5150635	running	attempt 2 is running
13	2	1798593735.5150635	task_failed	main-0 exited with code 3
14	2	1798593735.5150635	failed	main-0 exited with code 3 (after 2 attempts)
15	3	1798593735.567682	submitted	submitted by owner
16	3	1798593735.5843363	starting	attempt 1 is starting 1 task
17	3	1798593735.6747904	running	attempt 1 is running
18	3	1798593735.708419	stopping	cancelled by owner
19	3	1798593735.740942	cancelled	cancelled by owner
20	4	1798593735.7792356	submitted	submitted by owner
21	4	1798593735.790656	starting	attempt 1 is starting 1 task
22	4	1798593735.8998692	running	attempt 1 is running
23	4	1798593735.9305274	stopping	paused by owner
24	4	1798593735.9787345	paused	paused by owner
25	5	1798593736.0284903	submitted	submitted by owner
26	5	1798593736.0284903	review	waiting for a review: the queue careful reviews every job
27	6	1798593736.078783	submitted	submitted by owner
28	6	1798593736.1049497	starting	attempt 1 is starting 1 task
29	6	1798593736.1712506	running	attempt 1 is running
30	6	1798593736.1712506	succeeded	every task succeeded
31	6	1798593736.2355635	removed	removed by owner
32	7	1798593736.286327	submitted	submitted by owner
33	8	1798593736.3264017	submitted	made by the sweep ef27wbb5cg5
34	9	1798593736.3264017	submitted	made by the sweep ef27wbb5cg5
35	8	1798593736.3631537	starting	attempt 1 is starting 1 task
36	9	1798593736.3631537	starting	attempt 1 is starting 1 task
37	8	1798593736.3972335	running	attempt 1 is running
38	8	1798593736.3972335	succeeded	every task succeeded
39	9	1798593736.4340122	running	attempt 1 is running
40	9	1798593736.4340122	succeeded	every task succeeded
41	7	1798593736.4720275	succeeded	the best loss is 1, with x=1 (2 succeeded)
42	10	1798593736.5744145	submitted	submitted by owner
43	11	1798593736.5744145	submitted	submitted by owner
44	12	1798593736.5744145	submitted	submitted by owner
45	13	1798593736.5744145	submitted	submitted by owner
46	13	1798593736.5744145	skipped	disabled
47	14	1798593736.5744145	submitted	submitted by owner
48	11	1798593736.5951872	queued	waiting for its turn
49	11	1798593736.5951872	starting	attempt 1 is starting 1 task
50	11	1798593736.6453128	running	attempt 1 is running
51	11	1798593736.6453128	stopping	saving its outputs
52	11	1798593736.7624176	succeeded	every task succeeded
53	12	1798593736.7715344	queued	waiting for its turn
54	12	1798593736.7715344	starting	attempt 1 is starting 1 task
55	12	1798593736.8340514	running	attempt 1 is running
56	12	1798593736.8340514	succeeded	every task succeeded
57	15	1798593745.2682476	submitted	submitted by south
58	15	1798593745.307755	review	waiting for a review: south asks to run it in the project study
59	15	1798593745.365647	approved	approved by owner
60	15	1798593745.6118755	queued	waiting for its turn
61	15	1798593745.6118755	starting	room is reserved here
62	15	1798593745.8730218	starting	attempt 1 is starting 1 task
63	15	1798593746.0080404	running	attempt 1 is running
64	15	1798593746.0080404	running	its tasks here are done
65	15	1798593746.2301092	succeeded	it succeeded at every site
\.
COPY public.former_sites (project, site) FROM stdin;
\.
COPY public.idempotency_keys (owner, key, fingerprint, job) FROM stdin;
owner	once	204a1ea9378e563a7582d2a8c0eced3cdb2231c8f676edba493f9a5e9d9da09e	1
\.
COPY public.invitations (hash, site, expires_at, used_by) FROM stdin;
bcd676bce4bed1a3910bfbd6ecd06f108e3cefb12c3995e00d49d14b533953d3	south	1798680143.860859	ce7848b99cb5578de47a586422eb56db21d9c08068992d03203fd4f47a6aaed1
\.
COPY public.jobs (seq, id, name, folded, owner, queue, labels, submitted_at, code, model, workdir, environment, organisation, unix_user, gpus, preemptible, kind, parent, params, project, pact, state, priority, reason, obstacle, attempt, retries_used, losses, preemptions, approval, passed_at, reserved_at, placed_at, not_before, timeout, verdict, request, outcome, exit_code, failure, "values", has_outputs, outputs, started_at, attempt_started_at, used_at, ended_at, removed_at, kept_bytes, reports_to, awaits, inputs, progress, score, accord) FROM stdin;
1	ga87tbwwega	train	train	owner	vision	{"team": "vision"}	1798593734.1472688	146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7	\N	\N	\N	\N	\N	1000	t	job	\N	\N	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798593734.1973767	\N	86400	\N	\N	\N	0	\N	{"rows": 7}	t	a746050856c98d0cbfdadb1a46c5b7963e673984fbd80a2e0d2261dcad16d874	1798593734.2387767	1798593734.2387767	\N	1798593734.3381882	\N	\N	\N	f	{}	{}	\N	\N
2	u2uhfg8aras	fails	fails	owner	default	{}	1798593734.3949275	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	failed	0	main-0 exited with code 3 (after 2 attempts)	\N	2	1	0	0	\N	\N	\N	1798593735.4623008	\N	\N	\N	\N	\N	3	{"task": "main-0", "attempt": 2, "exit_code": 3, "signal": null, "cause": null, "summary": "main-0 exited with code 3", "last_lines": ["\\u00fcnlucky"]}	{}	f	\N	1798593734.4444141	1798593735.499752	\N	1798593735.5150635	\N	\N	\N	f	{}	{}	\N	\N
3	sh8qskfhvp5	cancelled	cancelled	owner	default	{}	1798593735.567682	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	cancelled	0	cancelled by owner	\N	1	0	0	0	\N	\N	\N	1798593735.5843363	\N	\N	\N	\N	\N	130	\N	{}	f	\N	1798593735.6292388	1798593735.6292388	\N	1798593735.740942	\N	\N	\N	f	{}	{}	\N	\N
4	vs35apncvdj	paused	paused	owner	default	{}	1798593735.7792356	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	paused	0	paused by owner	\N	1	0	0	0	\N	\N	\N	1798593735.790656	\N	\N	\N	\N	\N	\N	\N	{}	f	\N	1798593735.852901	1798593735.852901	\N	\N	\N	\N	\N	f	{}	{}	\N	\N
5	crj37a3z637	held	held	owner	careful	{}	1798593736.0284903	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	review	0	waiting for a review: the queue careful reviews every job	\N	0	0	0	0	{"digest": "e032f68a5e012fce6912af4e0bafe451e127094ca030f44a21dfdbf2c56858be", "why": "the queue careful reviews every job", "verdict": "pending", "reviewer": null, "note": null}	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	{}	f	\N	\N	\N	\N	\N	\N	\N	\N	f	{}	{}	\N	\N
6	jm92tqtyp93	removed	removed	owner	default	{}	1798593736.078783	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798593736.1049497	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798593736.1442204	1798593736.1442204	\N	1798593736.1712506	10000000000	\N	\N	f	{}	{}	\N	\N
7	ef27wbb5cg5	sweep	sweep	owner	default	{}	1798593736.286327	\N	\N	\N	\N	\N	\N	0	t	sweep	\N	\N	\N	\N	succeeded	0	the best loss is 1, with x=1 (2 succeeded)	\N	0	0	0	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798593736.286327	\N	\N	1798593736.4720275	\N	\N	\N	f	{}	{"total": 2, "made": 2, "ended": 2, "succeeded": 2, "best": {"id": "nccj7rj3rba", "score": 1.0, "number": 0, "params": {"x": 1}}}	1	\N
8	nccj7rj3rba	sweep-0	sweep-0	owner	default	{}	1798593736.3264017	\N	\N	\N	\N	\N	\N	0	t	trial	ef27wbb5cg5	{"x": 1}	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798593736.3631537	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798593736.3876715	1798593736.3876715	\N	1798593736.3972335	\N	\N	\N	f	{}	{"number": 0, "params": {"x": 1}, "rungs": [], "diverged": false}	1	\N
9	m5rj86t2pw8	sweep-1	sweep-1	owner	default	{}	1798593736.3264017	\N	\N	\N	\N	\N	\N	0	t	trial	ef27wbb5cg5	{"x": 2}	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798593736.363154	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798593736.3979702	1798593736.3979702	\N	1798593736.4340122	\N	\N	\N	f	{}	{"number": 1, "params": {"x": 2}, "rungs": [], "diverged": false}	2	\N
10	qed5nqm29ey	workflow	workflow	owner	default	{}	1798593736.5744145	\N	\N	\N	\N	\N	\N	0	f	workflow	\N	\N	\N	\N	running	0	3 of 4 jobs have ended: 2 succeeded, 1 skipped	\N	0	0	0	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	{}	f	\N	1798593736.5744145	\N	\N	\N	\N	\N	\N	f	{}	{"total": 4, "ended": 3, "skipped": 1, "succeeded": 2}	\N	\N
11	pwcjy4q98qy	first	first	owner	default	{}	1798593736.5744145	\N	\N	\N	\N	\N	\N	0	t	job	qed5nqm29ey	{}	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798593736.5951872	\N	\N	\N	\N	\N	0	\N	{"n": 2}	t	664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2	1798593736.6244447	1798593736.6244447	\N	1798593736.7624176	\N	\N	\N	f	{"values": {}, "folders": {}, "trees": {}}	{}	\N	\N
12	gdhp87x2bfd	second	second	owner	default	{}	1798593736.5744145	\N	\N	\N	\N	\N	\N	0	t	job	qed5nqm29ey	{}	\N	\N	succeeded	0	every task succeeded	\N	1	0	0	0	\N	\N	\N	1798593736.7715344	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798593736.807651	1798593736.807651	\N	1798593736.8340514	\N	\N	\N	f	{"values": {}, "folders": {"jobs.first.outputs": "first"}, "trees": {"first": "664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2"}}	{}	\N	\N
13	krzhbgbvnvh	off	off	owner	default	{}	1798593736.5744145	\N	\N	\N	\N	\N	\N	0	t	job	qed5nqm29ey	{}	\N	\N	skipped	0	disabled	\N	0	0	0	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	0	\N	{}	f	\N	\N	\N	\N	1798593736.5744145	\N	\N	\N	t	{}	{}	\N	\N
14	r647p2ab8qj	last	last	owner	default	{}	1798593736.5744145	\N	\N	\N	\N	\N	\N	0	t	job	qed5nqm29ey	{}	\N	\N	paused	0	held for a manual start; start it with `rota resume`	\N	0	0	0	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	{}	f	\N	\N	\N	\N	\N	\N	\N	qed5nqm29ey	t	{}	{}	\N	\N
15	sc7q4xpqq6p	federated	federated	project:study	default	{"site": "south"}	1798593745.2682476	\N	\N	\N	\N	\N	\N	0	t	job	\N	\N	study	{"project":"study","here":"north","coordinator":"south","terms":{"roles":{"main":{"sites":["south","north"],"replicas":1,"ports":{},"helper":false,"optional":false}},"min_sites":2,"required_sites":[],"retries":0,"site_timeout":30.0,"may_end_early":false},"sources":{},"lineage":{},"free":{},"fingerprints":{"south":"9151-9fcf-8f14-c585-15b1-2a68-cfc6-3525"},"whole":{},"offers":{},"withheld":[],"depth":0,"is_offered_late":false}	succeeded	0	it succeeded at every site	\N	1	0	0	0	{"digest": "ac4e349f84ecf000373b15a6250bd88605a4b7e76549a2b2ce4e084a06f31cd3", "why": "south asks to run it in the project study", "verdict": "approved", "reviewer": "owner", "note": null}	\N	\N	1798593745.6118755	\N	\N	\N	\N	\N	0	\N	{}	f	\N	1798593745.9770236	1798593745.9770236	\N	1798593746.2301092	\N	\N	\N	f	{}	{}	\N	{"order":{"round":0,"step":"end","sites":["south","north"],"is_released":true,"is_last_try":true,"verdict":"succeeded","code":null,"blamed":{}},"reports":{"south":{"round":0,"stage":"done","state":"succeeded","code":null,"tasks":{"main-0":"succeeded"},"shares":[],"note":null}},"round":0,"stage":"done","code":null,"has_code":true,"shares":[],"placements":[["local",[]]],"expires_at":null,"started_with":["south","north"],"host":"127.0.0.1","doors":[],"due_at":null,"resumes_at":null,"tries":0}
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
south	{"name": "south", "domain": "south.example.org", "address": null, "key": "ce7848b99cb5578de47a586422eb56db21d9c08068992d03203fd4f47a6aaed1", "serial": 1798593743, "server": "-----BEGIN CERTIFICATE-----\\nMIIBnTCCAUSgAwIBAgIUUveWLebZADYp9qqM2u64B4hgAJQwCgYIKoZIzj0EAwIw\\nNzEZMBcGA1UECwwQYjEyOTJjYTQxMzllNDc2MDEaMBgGA1UEAwwRc291dGguZXhh\\nbXBsZS5vcmcwHhcNMjYxMjI5MDEyMjIzWhcNMjcxMjMwMDEyMjIzWjA3MRkwFwYD\\nVQQLDBBiMTI5MmNhNDEzOWU0NzYwMRowGAYDVQQDDBFzb3V0aC5leGFtcGxlLm9y\\nZzBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABHx7KapZyIlcFaksqxzuwwNyq1Bp\\n06n7y74pvNDU89toiM1FToZz7N09ZV6b5YyjueRFP9cMnsOXvgv2HlPw8XGjLjAs\\nMAwGA1UdEwEB/wQCMAAwHAYDVR0RBBUwE4IRc291dGguZXhhbXBsZS5vcmcwCgYI\\nKoZIzj0EAwIDRwAwRAIgbfT5XOZo9K2cn3Ozqmq2Ry7i3BQzhOScwpvpOSpUAxwC\\nIA6L1yr39fz1LYeMBuoBh0BnWZVe5K4Dc3PszqawlaWa\\n-----END CERTIFICATE-----\\n", "client": "-----BEGIN CERTIFICATE-----\\nMIIBnTCCAUSgAwIBAgIUUveWLebZADYp9qqM2u64B4hgAJQwCgYIKoZIzj0EAwIw\\nNzEZMBcGA1UECwwQYjEyOTJjYTQxMzllNDc2MDEaMBgGA1UEAwwRc291dGguZXhh\\nbXBsZS5vcmcwHhcNMjYxMjI5MDEyMjIzWhcNMjcxMjMwMDEyMjIzWjA3MRkwFwYD\\nVQQLDBBiMTI5MmNhNDEzOWU0NzYwMRowGAYDVQQDDBFzb3V0aC5leGFtcGxlLm9y\\nZzBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABHx7KapZyIlcFaksqxzuwwNyq1Bp\\n06n7y74pvNDU89toiM1FToZz7N09ZV6b5YyjueRFP9cMnsOXvgv2HlPw8XGjLjAs\\nMAwGA1UdEwEB/wQCMAAwHAYDVR0RBBUwE4IRc291dGguZXhhbXBsZS5vcmcwCgYI\\nKoZIzj0EAwIDRwAwRAIgbfT5XOZo9K2cn3Ozqmq2Ry7i3BQzhOScwpvpOSpUAxwC\\nIA6L1yr39fz1LYeMBuoBh0BnWZVe5K4Dc3PszqawlaWa\\n-----END CERTIFICATE-----\\n", "signature": "0106db6e74cdc4e2c56bc9c52d59f721828071d597844187952fb1c55381eced3ce6aaefc6833b273a86510cdaa22b0503bd6965ec4a30ad9ca3f5531cc5f709"}	\N	f	f	the link was lost	1798593746360323	20e3f5b852984942ef724f53418412f4495819c15c19f34ab83b406ab05c7b8e	96b5c6dc7a272b45db41e4c89fce725741e21910af010dfdbf9fa68a19b638d0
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
1	1798593737.5823512	certificate			card 1798593737, by owner	e308fbb91742316a3d94ebda53ecd72b	e6a431a57d44c3f450003394f40eef66781481610ef9cb1ec891cd25921d3f22
2	1798593737.8718095	certificate			card 1798593738, by owner	4d0fa15097d53b77946e62e94e66d67c	37fc85cf495631216c8b789e86c5104b91a0e5c362fbe7ece8a5d395757df93f
3	1798593744.0306976	joined	south		fingerprint 9151-9fcf-8f14-c585-15b1-2a68-cfc6-3525	d24f26a30f459407f0c6a564b7083a9c	ccbdb8dcb220c7fc5ebe52b28e9fda8709d8da5c98cadedaecfa850b564865d6
4	1798593744.5291462	sent	south	roster/study	{"project":"study","description":null,"sites":{"south":null},"left":[]}	c56da13d815ec9de2cf8c78aeaa69f4d	a4e01a1843e60fdd07330239d904deacd06e4b940623465da41c81688a26e613
5	1798593744.9235883	sent	south	roster/study	{"project":"study","description":null,"sites":{"south":{"name":"south","domain":"south.example.org","address":null,"key":"ce7848b99cb5578de47a586422eb56db21d9c08068992d03203fd4f47a6aaed1","serial":1798593743,"server":"-----BEGIN CERTIFICATE-----\\nMIIBnTCCAUSgAwIBAgIUUveWLebZADYp9qqM2u64B4hgAJQwCgYIKoZIzj0EAwIw\\nNzEZMBcGA1UECwwQYjEyOTJjYTQxMzllNDc2MDEaMBgGA1UEAwwRc291dGguZXhh\\nbXBsZS5vcmcwHhcNMjYxMjI5MDEyMjIzWhcNMjcxMjMwMDEyMjIzWjA3MRkwFwYD\\nVQQLDBBiMTI5MmNhNDEzOWU0NzYwMRowGAYDVQQDDBFzb3V0aC5leGFtcGxlLm9y\\nZzBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABHx7KapZyIlcFaksqxzuwwNyq1Bp\\n06n7y74pvNDU89toiM1FToZz7N09ZV6b5YyjueRFP9cMnsOXvgv2HlPw8XGjLjAs\\nMAwGA1UdEwEB/wQCMAAwHAYDVR0RBBUwE4IRc291dGguZXhhbXBsZS5vcmcwCgYI\\nKoZIzj0EAwIDRwAwRAIgbfT5XOZo9K2cn3Ozqmq2Ry7i3BQzhOScwpvpOSpUAxwC\\nIA6L1yr39fz1LYeMBuoBh0BnWZVe5K4Dc3PszqawlaWa\\n-----END CERTIFICATE-----\\n","client":"-----BEGIN CERTIFICATE-----\\nMIIBnTCCAUSgAwIBAgIUUveWLebZADYp9qqM2u64B4hgAJQwCgYIKoZIzj0EAwIw\\nNzEZMBcGA1UECwwQYjEyOTJjYTQxMzllNDc2MDEaMBgGA1UEAwwRc291dGguZXhh\\nbXBsZS5vcmcwHhcNMjYxMjI5MDEyMjIzWhcNMjcxMjMwMDEyMjIzWjA3MRkwFwYD\\nVQQLDBBiMTI5MmNhNDEzOWU0NzYwMRowGAYDVQQDDBFzb3V0aC5leGFtcGxlLm9y\\nZzBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABHx7KapZyIlcFaksqxzuwwNyq1Bp\\n06n7y74pvNDU89toiM1FToZz7N09ZV6b5YyjueRFP9cMnsOXvgv2HlPw8XGjLjAs\\nMAwGA1UdEwEB/wQCMAAwHAYDVR0RBBUwE4IRc291dGguZXhhbXBsZS5vcmcwCgYI\\nKoZIzj0EAwIDRwAwRAIgbfT5XOZo9K2cn3Ozqmq2Ry7i3BQzhOScwpvpOSpUAxwC\\nIA6L1yr39fz1LYeMBuoBh0BnWZVe5K4Dc3PszqawlaWa\\n-----END CERTIFICATE-----\\n","signature":"0106db6e74cdc4e2c56bc9c52d59f721828071d597844187952fb1c55381eced3ce6aaefc6833b273a86510cdaa22b0503bd6965ec4a30ad9ca3f5531cc5f709"}},"left":[]}	7e00c99653e8c9b577284c694bb0b840	3532ad5d32a21a3a10f0a1ff931eae62504f59e4b2be2ab835a3079e50c6d7c5
6	1798593744.9427557	sent	south	membership/study	{"project":"study","has_joined":true,"variables":{},"wants_yours":true}	f2e0f57419a69878f6efbed0d81052a4	6273263fc2db4b33bcffd319f42157026745a341c20bd4a50f25fc4ec48e191b
7	1798593745.0366611	sent	south	membership/study	{"project":"study","has_joined":true,"variables":{"rounds":{"value":3,"access":"peer_writable","bounds":{"type":"integer","description":null,"min":1,"max":9,"choices":null}}},"wants_yours":true}	459c8210657b81fdc5506d43b8707a6e	088005a4c59f096d4271d1644967d871647f2f6dd2f73467958d4f80e6606a05
8	1798593745.2863526	sent	south	report/sc7q4xpqq6p	{"round":0,"stage":"held","state":"waiting","code":"review","tasks":{},"shares":[],"note":null}	8ccfd5c5ae8f364c1221e3fd53159464	56e8728041657d45a105084f037caba731b05e4289c48fa1d6013f2a67ebeb0b
9	1798593745.320733	sent	south	report/sc7q4xpqq6p	{"round":0,"stage":"held","state":"review","code":"review","tasks":{},"shares":[],"note":null}	4cfda2b0cdfeb58b10f7ad30d88737b7	5182d794e023c2cfd0a0b0397b0eab867c9a30188baaa4e4e6d2fcc8872ab587
10	1798593745.3776278	standing	south	sc7q4xpqq6p	digest ac4e349f84ecf000373b15a6250bd88605a4b7e76549a2b2ce4e084a06f31cd3; by owner	914d126acec2bd85a2858303faca35a7	392699933ba0dfe69055f6740ef0e1fb9eccb26a4d492a22041ad807cb8a9b44
11	1798593745.3780992	approved	south	sc7q4xpqq6p	digest ac4e349f84ecf000373b15a6250bd88605a4b7e76549a2b2ce4e084a06f31cd3; approved by owner	b62b1d720f7d92b49a784887895c1d15	10d03c9242997991a56497c23f8d78ea929f6a7a282fafcd6ed5fefa24981c68
12	1798593745.3789663	sent	south	report/sc7q4xpqq6p	{"round":0,"stage":"ready","state":"waiting","code":null,"tasks":{},"shares":[],"note":null}	3c0e4f84cd62aaad091ee96eca3807a2	4ed60b59e97d9f8c2f57fefe73b64bfa76b93d90be3b7a40a2af87ed56c7a185
13	1798593745.6294343	sent	south	report/sc7q4xpqq6p	{"round":0,"stage":"reserved","state":"starting","code":null,"tasks":{},"shares":[],"note":null}	809170bf2cd3a311357164f48a976c4f	8ed6bb4b4febba15f7dcf340e7246e8fd2359269c3277a9cf18fff4e0850a0f4
14	1798593745.9148593	ran	south	sc7q4xpqq6p	digest ac4e349f84ecf000373b15a6250bd88605a4b7e76549a2b2ce4e084a06f31cd3; attempt 1 is starting 1 task; code None; {"params": {}}	799abdb6611355bccf561df0a01a940a	486d14e2b31aaeb8b0182c53dce5567749ee5d7806bbedb9cce6e235dcc06b40
15	1798593745.925498	sent	south	report/sc7q4xpqq6p	{"round":0,"stage":"started","state":"starting","code":null,"tasks":{"main-0":"starting"},"shares":[],"note":null}	2033ca6c46c9411cf10f59fd8f2490f4	9ccdb6ad3ec9580c64c404da3559737539bec84590043c6342171dc7efd43614
16	1798593746.058235	sent	south	report/sc7q4xpqq6p	{"round":0,"stage":"done","state":"running","code":null,"tasks":{"main-0":"succeeded"},"shares":[],"note":null}	16aaeeb765b57dcce777d6dc0554ac77	ed8123246cfadfb3be272dcf94b0fe695576c3c1edca3301fec4345b07e2ce1b
17	1798593746.2704184	ended	south	sc7q4xpqq6p	digest ac4e349f84ecf000373b15a6250bd88605a4b7e76549a2b2ce4e084a06f31cd3; succeeded: it succeeded at every site	97e6e5b0d292d8665cec7a025bac48e2	3fd0e716e9946506b6296f702c2876721704ac917f61b113e39b28c793397353
18	1798593746.2796247	sent	south	report/sc7q4xpqq6p	{"round":0,"stage":"done","state":"succeeded","code":null,"tasks":{"main-0":"succeeded"},"shares":[],"note":null}	01d54e86e884bc268b690ff20e0361c7	96b5c6dc7a272b45db41e4c89fce725741e21910af010dfdbf9fa68a19b638d0
19	1798593747.2865648	certificate			card 1798593747, by owner	0a8af1158988ffe5274329e07590290d	afac0a9188a6736019065f1a2239f128bb8267ee49bea82c026c738d08d96c11
\.
COPY public.samples (job, attempt, task, second, cpu, memory, gpu, gpu_memory) FROM stdin;
\.
COPY public.secrets (owner, name, sealed, updated_at) FROM stdin;
owner	KEY	\\x52ef96cf21aeaaa09a8be1abfe5de0b8a09bace3cd4a9bd991465d6414048c551aee	1798593734.0761342
project:study	SHARED	\\xcad270f7c9cc32634decdbc870c809b6257324185cc433c4ce350fa32c300cfdeeb4	1798593745.0749393
\.
COPY public.site (name, value) FROM stdin;
key	5f0f3985056a35f7d27e57f28532ff0cc9bc20db2af68033d2bec42bf32919aa
backend	local
id	b56742d25143
storage	marked
name	north
identity	de0e245acfaee625c8f07a8f86fc4fc60fa6587dc096c6459916dc1e189d60e835e7346ef49361e1d69b8e443defe1ec71b0932ae9632c981b84d0b08dc038b8be076c5a0218193cf5fef20150a816d65a979529203334d1d0c3fc4b2d83e7992cb22e196b091464fc7a9756c929755e633fa7b3380f4ced8701472e848b39a4d202934f58de08c3cd2043076064e7bfc124a2d23b41ed98d39bd7e91337afc39fd2b3d27184b39d40172bba05e2d1946d5fc1501b07345206a4d5e56a493faf427f6a8d5e8436693a1f3375b425af69f448c1b64a53d0e50af0d9d57d6988f7284f49d4d757e6c7c30c7aac2f596a4786c8f6bb4ec9740c8a996c8a91af32133660c0cc62ee5591905d509612ac94425c7b7ac5a2da317c2e2e5edc3c548e793b186075d40a0d2259cefad155084f7167e4746a972c814feeba7d6084271a18a84316367d76aa50281d3dd1854a699dc6f1c191adb48cf974c24d9bf15409de18c3a59d4713db485cc9a82147f98703d9645197fd50db08040eb3caed0bc4740ff42395b8cf8eb1757d00fbd30b5f2fd0eb1e7cc30883619ee1c1503b9323147f9eb742403531b0c6de82f2b291ad23770703f73091cd23f1f8d4dc304d2b0569829c9f94b900ead133c9fea95a7c971ab0729c2a801d6d344de5260df16f7407cc1eaffa75022f56acc6aa396625c7c01cec0b4e0679e492f1a68ac3278657341cfc719412f265db1f6deb3022ff9f407ff63fec23e9ceb693cf2820b00dc97a3075c3788fc0cb5bc85779996ea85277b0449d6e25dc8085ba3924294d2e25990fad715c3e8f337051c3f4fc64f5e3694cbe1a8f9aa1faf103bd4ad028ddb18122d7c0342bdeed779939fa05f160225b7f926531c28d1092f772c970fec325a710e008594f9fbb047b29c9ceceba5ed53cd46c00e2235d5602fda31c58745250a19c94238ca3b4f9c977d1182ca15e435cc6b277cfe4fda3cb5010d219d07b6b3036bdc770b08d4a166a19a0c620a44f96bccdb05fb12039769524217a3e263b3675f619edc87afe8010cccdaa8f6652692d0a1e0e09418b66b2f803f33539f3157b084611c41d57fb1fcf09ff02334ce014726c7aaa3c5983b0d8a4be25916af54c1ed479565e4f249596fd83c94850c9edfaa4f8888b5e15f2420d9491d8c31c5f1ed3b856e56ae887c1c1275cf22ecca5ae722fb03a15be6e804bf11db96047aa83959eac534a1bb4e114080f2671d4935fcbc2088905bcf8ab58fbe0e01c5973c024ebd09bcef7b378eb5ac18a55fa3ae40faf70021e364aff5dec7747b72060e31f577c7fa09d678fe441fa6abc19f29b43f37fc9ffca653c715a4e84248669d0ca412cf68b16ee01ae9ecf99b88c0c119a25294aa685d3fc3b04140a4e46eef896d9434ceff2c1bedf857d57d0a565aea406b04a71f10e493b08afc70fd5f7cd32d666a6c3262ac22460a384c4b54ec176ead83444481d2ff47f9220a384c83049d2b9f391d24d74d138819d7237c393740a137d48374facc667a4172497a7fa029324271cb25d1e50e2516e0305c0b1c6fd545bf30d91306f481ff18977f6a7e21182ef3f35baf43f7cd70917daabb85ec81730f5c8695dd097b8d5f3266b9e18f419101752b841a02639933324b074d3bff1dbb2ef25c1e6da9ed72c1a20a88556dbb3136f675d4c609bba9f599e240d31c9b7cca4947dd0862d735bfcc9cc115229a340f9328448beb090034034141fd7a1499a99f58362997c5a0882d4afb79826edc491afb3722fa1af2810f10da3f8966ed9931fc653b46c05138f0f891d438fcfecfb6b1ba70519907580662041249cbd44fd7d34ce0ead4e09d0cf3ccf1eae53277c40ed3d80c11758ac75e895c95f61005079a53a36dc90f7d1e3003474fd5f1eb4ca74a5541d94022ba69bd97135e0bda432609c39249ca5287f3f86665c267d022a996fa4efb2a875e4ff3241a7e7ca9332e23b9dc121b6e48dab0cf19b414e652721f8ed99971119d2fc422ab6563c584e020b2d80f652a4d614230c32beab576d2c78957aaa9d96a51e83220ec720992ed5e5f24cbdefbf1900d0974556b0a54d77cd1559ef39f2b109f87e9a8115a88fcb076e88fcfc03298c0bb8b387aa360a19f31985fd2c11c65331328dd1c48bc7d72def7fa4ce9021f111d05b82868b8a6255d83e49f0ca52ad07d4f777de74f109b59d32a93ba0a5428a4fa165ef0ff791df195e99bb38e43aafdc1e15a7ad5b1fb4dc597d8acfa6252f454613e08820a04596d01496aac76934f467e89751fe313b1c5859e315d6b0dd92e161fc4f1cb8ef76cadb4def9d286abc5f088a1f8abdab8a2ad0912f568d9e2519df3fc5fe9f0b65d0d2b97a7efe7f8e328028d14a4b5b8a0552fd350602804f41c5fef1b4dd0b8d3f4e97dc4b426a057d05dadf0af65e8b958a198fa8262919a4eeebc9fc8b3e1e9383f3f51ef12b5bb7d752551b1716b021fbe263c108d249405f435462abe1fd418b6fc759901773da8f3b61adb5df9c0f88c6f6917b15e004d398da138d142aa272d26419d1c56dffd3eb739c375345ae6ad768c12570838c5eeea5f625567680ed99be2899edbac89f7f3f63ff1a095be5dc0e685cae14b99c35c770e0209b3389aedea4f6ca5673ae602bbc7ac626869bd058549bf3fe8e6ad7081bf278d3897e37480a8be3d537216ad82cf0493a93ffee6c3d27e5254313673b4b6db01243582fbadb4c1911752d4f3441e9a68f88083a2f4c80114167783db764774602bf77102caace6130b923d302479836503f537e44a1d8087d60b03a593a5cd793d40ef5c1f72b79d9149817ab8020704b2e9ee2ee482decafb4834c88949245709abd558e5d9afd2258416a19003cf54907e00d36c0181a9b0b0519db4739900a362490e1d4ee89045d739d5fd4daef57e87c1c121bebc7e0acff30a2b7e451d81287ebc648ffeac87d914415d8e5891a61bc2f9707e1baaa9bd3b9d3ad30b80719788449a1467f35ea679b857ead9b7ecb015c9af6a29b911d477651f6db3fa20f8ad54c8fbee217e6865b6db0f1448cf634c411fbc57067b4e06a0bc2d1284bfd663ad970b901884c66dae83651b333d3ddc1b4e75352c577e0b6c8b49179bad0578562be73a8178b3a25a170aea69ddcc335f6ba0f027bd4acf37b70a68e52012fe6363a545eaba11d0127775a841266adc8aef71f3298ed0fc781ba726282f9516d361aef96665acba3c9c8fc603f9eda3a3bf10b8168d1b2b9e1509c45b441669fe6e21794eccb86f4dec9af1853e7e7108968d2cdd67681021befcefce154a0c4eebb929ceede236d9a57d1ad2161591dd57545593a39968f8f7195c6b1f8a1dbc3053610d121a297845649522cb4757f2005829c4863ca9a79cdc1e56955702e78d29cf4c7bf03dbe59c8ae678638eb717f9427794acbe29c02dff89546ea0ffbf082f5cfa7602f14b4a5501d4997bd1121fa42adfaa1e7d14583681229befce45ca29fe084738f1de7af46c327b2c0700883889298b44ccad3e39fc3a24b487f9cae13452fa170aa0e4c8d1025fc1cdf03d4d7703815f4b8542dc31b14ad889e57f7c3049ffd3002dc117f5025d0154da8db5eeae189f3680dab5236f06af04f7b889e5779be20a0dc231683dfa5369055c593983d5e929cb788d57d712d32311071856844c201e723e053549b3f5b6e1d07afe3d5a7b731919dfa35b26379ed01a050ffb9005e70fe7c9be634ba5a67adfe33e3973db45313058743fb92127fdd3a84cc5cc0c101b373b42a7e3f566ee0ea482494bd8094864a480b0cf5596ed2e2e0dad19c07b29883a6b663ce42a8896a804058fc3c88f7bdfe05883b7ec27d50528981019da721a536ff59e019f42c8ec82fd469f328a18f1a709292b7b6e04726fd81f299eb3b66489e3cc85cb0af6198e27d17ccd9ac8478f97399cc17adfb4d8e6b56cb64b15b1cda8cfb6968f556c023f8621b001b7e2aac7c23465dcedd513ce77aca125daf1955c1b341594f3398fe136c8f0dcf7f4d035b89a985e32ab7c16f40b4950f0d5943935cf40a9d7457d47a3dacb56884b1014ac4237471325789333c0379e864dd591e48d28ba71507b3d60bc9dff9b773489dcca9f85c5c68234f8798ecbc247fd5aca7d70af3a990d778fd53e75895bcfd4fc763d571357891d5f534f42e424adb0b5e45e30ad0551ec481888286883a30e0321cb51f84cc76d82e529c0096f3f0d2ca58138f78c740762cfbe66de8ed5f559e934b6d0f8591efb998ac8e7b60ba183d521e628527a18334fce3c5aa1dddb33d268c94b83cce7b8fc6446ffa167493568afd52800ef1380c60ddf35064bac4cb3d8aa4785dca726005d1783c8d15d02ce8fa0f2eef7078826ae2e95a44ddc14cd46390ccbe597b242293e819c246573cde52f756358418fc3962fcb3f87b6c9375a52f4c34cfa38c15b9266812697039cdb79cc721b6700aab14e1a097d1a4e9c3b79cfb4f70e9c029ba1fbbf996c616b6140f54eab5b08656d9091b66af93234d152e0753a35a66b02a5d3bd9572bfc23180596905d072d7cc25f5c67d0f20a357743c3443b71e4af6d9f3c37fa785da5414b07ea72308442ddbec5aa2d8537f13c52b417e3cff7f11055284a7983ecfeb030f396d292e449cd74d5059b3a308402081a9e95c2df67979ebc9fc369f27f59986c4b38c453346b28c7f0926b2ad4603cf399f2b76e442172eb8dfdeb17aa8cb804dc7a5826cb45763b7c3f1e57e7de2147508200d2fd8d85e6a46fff4d2a57c9fe9732bd85c2dc484140c01aae8e64bde0015ca8387b17b556a2be45165c6d18a0afd7775e31b509507c21033e348812071e8f0a515e359716bc1f5499af8446c21d4bc98d735876bdb157fca3c6fe4627fed6a7c829262037ec8cd0d924d3f438d0305fb99f77a189951259403ed6586d5831c677b1c8884f438c73f89e0ccdade3b65ee513132e65fe6495845ec5c8e1f87bd99a72be75db46535f61cea893f0520340ed55820a3c990ccf374f12c36950ac8e29b1e630a98449ede9c59e955
letter	1798593746271175
\.
COPY public.standing_approvals (project, digest, job, name, reviewer, at) FROM stdin;
study	ac4e349f84ecf000373b15a6250bd88605a4b7e76549a2b2ce4e084a06f31cd3	sc7q4xpqq6p	federated	owner	1798593745.3665183
\.
COPY public.submissions (job, filename, source, spec, git, cloned_from, overrides) FROM stdin;
1	job	{"name": "train", "code": ".", "command": "sh train.sh", "secrets": ["KEY"], "queue": "vision", "resources": {"gpu": 1}, "labels": {"team": "vision"}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":".","sites":[],"name":"train","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"vision","priority":0,"preemptible":null,"labels":{"team":"vision"},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":["KEY"],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":1.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"sh train.sh","helper":false,"optional":false}}}	\N	\N	\N
2	job	{"name": "fails", "command": "echo \\u00fcnlucky; exit 3", "retries": 1}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"fails","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":1,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ünlucky; exit 3","helper":false,"optional":false}}}	\N	\N	\N
3	job	{"name": "cancelled", "command": "cd $ROTA_CHECKPOINT_DIR; cat step 2>&- && exit; echo 7 >step; echo began; sleep 600"}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"cancelled","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"cd $ROTA_CHECKPOINT_DIR; cat step 2>&- && exit; echo 7 >step; echo began; sleep 600","helper":false,"optional":false}}}	\N	\N	\N
4	job	{"name": "paused", "command": "cd $ROTA_CHECKPOINT_DIR; cat step 2>&- && exit; echo 7 >step; echo began; sleep 600"}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"paused","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"cd $ROTA_CHECKPOINT_DIR; cat step 2>&- && exit; echo 7 >step; echo began; sleep 600","helper":false,"optional":false}}}	\N	\N	\N
5	job	{"name": "held", "command": "echo approved", "queue": "careful"}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"held","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"careful","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo approved","helper":false,"optional":false}}}	\N	\N	\N
6	job	{"name": "removed", "command": "echo removed"}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"removed","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo removed","helper":false,"optional":false}}}	\N	\N	\N
7	job	{"name": "sweep", "command": "echo ::metric loss=${{ params.x }}", "sweep": {"params": {"x": [1, 2]}, "metric": {"name": "loss", "goal": "min"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"sweep","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{},"param_types":{},"sweep":{"params":{"x":{"values":[1,2],"start":null,"end":null,"step":null,"min":null,"max":null,"log":false,"integer":false}},"method":null,"metric":{"name":"loss","goal":"min"},"max_trials":null,"parallel":4,"seed":0,"max_failures":"unlimited","early_stopping":null},"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ::metric loss=${{ params.x }}","helper":false,"optional":false}}}	\N	\N	\N
8	sweep ef27wbb5cg5	{"name":"sweep-0","params":{"x":1},"roles":{"main":{"command":"echo ::metric loss=${{ params.x }}"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"sweep-0","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{"x":1},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ::metric loss=${{ params.x }}","helper":false,"optional":false}}}	\N	\N	\N
9	sweep ef27wbb5cg5	{"name":"sweep-1","params":{"x":2},"roles":{"main":{"command":"echo ::metric loss=${{ params.x }}"}}}	{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"name":"sweep-1","description":null,"project":null,"min_sites":null,"required_sites":[],"site_timeout":30.0,"start_tries":10,"queue":"default","priority":0,"preemptible":null,"labels":{},"params":{"x":2},"param_types":{},"sweep":null,"service":null,"metrics":[],"notify":[],"needs":[],"when":"succeeded","disabled":false,"manual":false,"secrets":[],"results":null,"retries":0,"repeat":false,"backoff":1.0,"timeout":null,"stall_timeout":null,"idle_timeout":null,"debug":{"hold":null},"grace":10.0,"together":null,"volumes":[],"registry":null,"ssh":false,"infiniband":false,"host_network":false,"privileged":false,"object":null,"roles":{"main":{"image":null,"env":{},"setup":null,"node_labels":{},"tolerations":[],"code":null,"sites":[],"replicas":1,"resources":{"cpu":1.0,"memory":null,"gpu":0.0,"gpu_model":[],"devices":{},"shm":null},"ports":{},"restarts":0,"fail_after":1,"succeed_after":null,"template":null,"command":"echo ::metric loss=${{ params.x }}","helper":false,"optional":false}}}	\N	\N	\N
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
1	1	0	main	0	local	[0]	succeeded		0	\N	16081	\N	\N	0	\N	f	\N	1798593734.2387767	1798593734.2579036
2	1	0	main	0	local	[]	failed	exited with code 3	0	\N	16097	\N	\N	3	\N	f	{"task": "main-0", "attempt": 1, "exit_code": 3, "signal": null, "cause": null, "summary": "main-0 exited with code 3", "last_lines": ["\\u00fcnlucky"]}	1798593734.4444141	1798593734.4523478
2	2	0	main	0	local	[]	failed	exited with code 3	0	\N	16294	\N	\N	3	\N	f	{"task": "main-0", "attempt": 2, "exit_code": 3, "signal": null, "cause": null, "summary": "main-0 exited with code 3", "last_lines": ["\\u00fcnlucky"]}	1798593735.499752	1798593735.5105124
3	1	0	main	0	local	[]	cancelled	stopped by Rota	0	\N	16321	\N	\N	143	SIGTERM	f	\N	1798593735.6292388	1798593735.7365038
4	1	0	main	0	local	[]	cancelled	stopped by Rota	0	\N	16342	\N	\N	143	SIGTERM	f	\N	1798593735.852901	1798593735.9546335
6	1	0	main	0	local	[]	succeeded		0	\N	16377	\N	\N	0	\N	f	\N	1798593736.1442204	1798593736.1561546
8	1	0	main	0	local	[]	succeeded		0	\N	16423	\N	\N	0	\N	f	\N	1798593736.3876715	1798593736.395173
9	1	0	main	0	local	[]	succeeded		0	\N	16426	\N	\N	0	\N	f	\N	1798593736.3979702	1798593736.4200509
11	1	0	main	0	local	[]	succeeded		0	\N	16455	\N	\N	0	\N	f	\N	1798593736.6244447	1798593736.638043
12	1	0	main	0	local	[]	succeeded		0	\N	16486	\N	\N	0	\N	f	\N	1798593736.807651	1798593736.8210404
15	1	0	main	0	local	[]	succeeded		0	\N	17401	\N	\N	0	\N	f	\N	1798593745.9770236	1798593746.0004883
\.
COPY public.template_code (name, version, path, digest) FROM stdin;
greet	1	.	146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7
\.
COPY public.templates (name, version, owner, created_at, source, about) FROM stdin;
greet	1	owner	1798593736.9219131	{"code": ".", "params": {"to": "world"}, "command": "ls; echo hello ${{ params.to }}"}	{"name": "greet", "description": null, "params": {"to": {"default": "world"}}}
\.
COPY public.tokens (hash, id, owner, name, from_sign_in, created_at, expires_at, made_with) FROM stdin;
939a676cb2e5123eb7de8c18e11e2caf8c644447058d1abce3435bfe10eca443	34a947ccfa	member	kept	f	1798593733.98787	10000000000	\N
\.
COPY public.traffic (job, peer, sent, received) FROM stdin;
\.
COPY public.traits (trait, is_top, value, state, owner, queue, kind, folded, jobs) FROM stdin;
name	t	cancelled	cancelled	owner	default	job	cancelled	1
name	f	sweep-0	succeeded	owner	default	trial	sweep-0	1
label	t	site	succeeded	project:study	default	job		1
name	t	federated	succeeded	project:study	default	job	federated	1
name	t	train	succeeded	owner	vision	job	train	1
name	t	fails	failed	owner	default	job	fails	1
name	f	second	succeeded	owner	default	job	second	1
label	t	team	succeeded	owner	vision	job		1
name	t	sweep	succeeded	owner	default	sweep	sweep	1
name	f	sweep-1	succeeded	owner	default	trial	sweep-1	1
project	t	study	succeeded	project:study	default	job		1
label	t	site=south	succeeded	project:study	default	job		1
removed	t		succeeded	owner	default	job		1
label	t	team=vision	succeeded	owner	vision	job		1
name	f	first	succeeded	owner	default	job	first	1
name	f	off	skipped	owner	default	job	off	1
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
146036f9e26a64ee7f26677b878940664b425c3b14f78139543abfb21ddc31d7	owner	1798593734.0983508	177
a746050856c98d0cbfdadb1a46c5b7963e673984fbd80a2e0d2261dcad16d874	owner	1798593734.2950344	10
664e72b9fd89fa99398f575c848b07a900b965511830ca7b1e1f1d69843ebfe2	owner	1798593736.6724203	5
\.
COPY public.unsettled_trees (digest, check_after) FROM stdin;
\.
COPY public.usage (seq, job_id, owner, queue, organisation, started_at, ended_at, gpu, cpu, memory, request) FROM stdin;
1	ga87tbwwega	owner	vision	\N	1798593734.1973767	1798593734.2579036	1000	1000	0	{"priority": 0, "preemptible": null, "timeout": 86400.0, "grace": 10, "submitted_at": 1798593734.1472688, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 1.0, "gpu_model": []}]}
2	u2uhfg8aras	owner	default	\N	1798593734.4197571	1798593734.4523478	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798593734.3949275, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
3	u2uhfg8aras	owner	default	\N	1798593735.4623008	1798593735.5105124	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798593734.3949275, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
4	sh8qskfhvp5	owner	default	\N	1798593735.5843363	1798593735.7365038	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798593735.567682, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
5	vs35apncvdj	owner	default	\N	1798593735.790656	1798593735.9546335	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798593735.7792356, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
6	jm92tqtyp93	owner	default	\N	1798593736.1049497	1798593736.1561546	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798593736.078783, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
7	nccj7rj3rba	owner	default	\N	1798593736.3631537	1798593736.395173	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798593736.3264017, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
8	m5rj86t2pw8	owner	default	\N	1798593736.363154	1798593736.4200509	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798593736.3264017, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
9	pwcjy4q98qy	owner	default	\N	1798593736.5951872	1798593736.638043	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798593736.5744145, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
10	gdhp87x2bfd	owner	default	\N	1798593736.7715344	1798593736.8210404	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10, "submitted_at": 1798593736.5744145, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
11	sc7q4xpqq6p	project:study	default	\N	1798593745.6118755	1798593746.0004883	0	1000	0	{"priority": 0, "preemptible": null, "timeout": null, "grace": 10.0, "submitted_at": 1798593745.2682476, "roles": [{"replicas": 1, "cpu": 1.0, "memory": 0, "gpu": 0.0, "gpu_model": []}]}
\.
COPY public.users (name, organisation, is_admin, is_admin_by_group, is_disabled, unix_user, password, uses_sso, subject) FROM stdin;
member	lab	f	f	f	\N	scrypt:32768:026d73039728ba1a63b381dfb828c341:1387655c835ed973a1a563a6c3a67922627eda90db1ecf998020d07ead019fb1	f	\N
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
CREATE TRIGGER tally_gone AFTER DELETE ON public.jobs REFERENCING OLD TABLE AS earlier FOR EACH STATEMENT EXECUTE FUNCTION public.tally_gone();
CREATE TRIGGER tally_moved AFTER UPDATE ON public.jobs REFERENCING OLD TABLE AS earlier NEW TABLE AS later FOR EACH STATEMENT EXECUTE FUNCTION public.tally_moved();
CREATE TRIGGER tally_new AFTER INSERT ON public.jobs REFERENCING NEW TABLE AS later FOR EACH STATEMENT EXECUTE FUNCTION public.tally_new();
CREATE TRIGGER trait_gone AFTER DELETE ON public.jobs REFERENCING OLD TABLE AS earlier FOR EACH STATEMENT EXECUTE FUNCTION public.trait_gone();
CREATE TRIGGER trait_moved AFTER UPDATE ON public.jobs REFERENCING OLD TABLE AS earlier NEW TABLE AS later FOR EACH STATEMENT EXECUTE FUNCTION public.trait_moved();
CREATE TRIGGER trait_new AFTER INSERT ON public.jobs REFERENCING NEW TABLE AS later FOR EACH STATEMENT EXECUTE FUNCTION public.trait_new();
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

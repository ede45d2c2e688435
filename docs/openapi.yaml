openapi: 3.1.0
info:
  title: Weir
  version: 0.1.0
  description: >
    Weir's own routes. Calls, models, background responses, files and batches follow their providers' own
    descriptions, and are not repeated here. A call with `Prefer: respond-async` answers 202 with a Job.
servers: [{url: "http://127.0.0.1:4000"}]
paths:
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process serves
      security: []
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        default: {$ref: "#/components/responses/Error"}
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether calls can be admitted
      security: []
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics in Prometheus's text format
      security: [{metrics: []}, {admin: []}]
      responses:
        "200":
          description: Success
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/usage:
    get:
      operationId: getUsage
      summary: Spending and budgets
      security: [{project: []}, {admin: []}]
      parameters:
        - {name: project, in: query, schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Usage"}
        default: {$ref: "#/components/responses/Error"}
  /v1/calls/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getCall
      summary: A call and its attempts, by its x-request-id
      security: [{project: []}, {admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Call"}
        default: {$ref: "#/components/responses/Error"}
  /v1/cache:
    delete:
      operationId: purgeOwnCache
      summary: Purge the project's cache
      security: [{project: []}]
      parameters:
        - {name: model, in: query, schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/CacheCount"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs:
    get:
      operationId: listJobs
      summary: Jobs, newest first
      security: [{project: []}, {admin: []}]
      parameters:
        - {name: limit, in: query, schema: {type: integer}}
        - {name: after, in: query, schema: {type: string}}
        - {name: status, in: query, schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Job"}}, has_more: {type: boolean}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getJob
      summary: A job
      security: [{project: []}, {admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/events:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: followJob
      summary: A job's events, which resume by Last-Event-ID
      security: [{project: []}, {admin: []}, {token: []}]
      responses:
        "200":
          description: Success
          content:
            text/event-stream:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/token:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      operationId: issueToken
      summary: A URL at which a browser can follow a job
      security: [{project: []}, {admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object, required: [url], properties: {url: {type: string}, expires_at: {$ref: "#/components/schemas/Time"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/cancel:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      operationId: cancelJob
      summary: Cancel a job
      security: [{project: []}, {admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/retry:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      operationId: retryJob
      summary: Queue a failed or cancelled job again
      security: [{project: []}, {admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        default: {$ref: "#/components/responses/Error"}
  /reviews:
    post:
      operationId: startReview
      summary: Review a diff or a file
      security: [{project: []}]
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/ReviewRequest"}}
          text/x-diff: {schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object}
        "202":
          description: Accepted
          content:
            application/json:
              schema: {type: object}
        default: {$ref: "#/components/responses/Error"}
  /reviews/stream:
    get:
      operationId: followReviewByQuery
      summary: A review's events
      security: [{project: []}, {admin: []}, {token: []}]
      parameters:
        - {name: job_id, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            text/event-stream:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /reviews/stream/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: followReview
      summary: A review's events
      security: [{project: []}, {admin: []}, {token: []}]
      responses:
        "200":
          description: Success
          content:
            text/event-stream:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /reviews/quality:
    get:
      operationId: getQuality
      summary: The verdicts on findings, in all and by model and category
      security: [{project: []}, {admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Quality"}
        default: {$ref: "#/components/responses/Error"}
  /reviews/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getReview
      summary: A review
      security: [{project: []}, {admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Review"}
        default: {$ref: "#/components/responses/Error"}
  /reviews/{id}/findings/{number}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
      - {name: number, in: path, required: true, schema: {type: string}}
    post:
      operationId: markFinding
      summary: Mark a finding as useful or wrong
      security: [{project: []}, {admin: []}]
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/Verdict"}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Verdict"}
        default: {$ref: "#/components/responses/Error"}
  /forges/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: deliver
      summary: A signed webhook of GitHub's or GitLab's
      security: []
      requestBody:
        content:
          application/json: {schema: {type: object}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object}
        "202":
          description: Accepted
          content:
            application/json:
              schema: {type: object}
        default: {$ref: "#/components/responses/Error"}
  /admin/targets:
    get:
      operationId: listTargets
      summary: How each target fares
      security: [{admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Target"}}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/reload:
    post:
      operationId: reload
      summary: Read the config file again
      security: [{admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        default: {$ref: "#/components/responses/Error"}
  /admin/gateway:
    get:
      operationId: getGateway
      summary: The rules for all projects together
      security: [{admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Member"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: changeGateway
      summary: Merge a patch into those rules
      security: [{admin: []}]
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/Rules"}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Member"}
        default: {$ref: "#/components/responses/Error"}
  /admin/projects:
    get:
      operationId: listProjects
      summary: Projects
      security: [{admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Member"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: addProject
      summary: Make a project
      security: [{admin: []}]
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/NewMember"}}
      responses:
        "201":
          description: Made
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Member"}
        default: {$ref: "#/components/responses/Error"}
  /admin/projects/{project}:
    parameters:
      - {name: project, in: path, required: true, schema: {type: string}}
    get:
      operationId: getProject
      summary: A project
      security: [{admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Member"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: changeProject
      summary: Merge a patch into a project's rules
      security: [{admin: []}]
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/Rules"}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Member"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeProject
      summary: Remove a project
      security: [{admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object, required: [removed], properties: {removed: {const: true}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/keys:
    get:
      operationId: listAllKeys
      summary: Every project's keys
      security: [{admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Member"}}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/projects/{project}/keys:
    parameters:
      - {name: project, in: path, required: true, schema: {type: string}}
    get:
      operationId: listKeys
      summary: A project's keys
      security: [{admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Member"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: addKey
      summary: Make a key, and show its secret once
      security: [{admin: []}]
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/NewMember"}}
      responses:
        "201":
          description: Made
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Member"}
        default: {$ref: "#/components/responses/Error"}
  /admin/projects/{project}/keys/{key}:
    parameters:
      - {name: project, in: path, required: true, schema: {type: string}}
      - {name: key, in: path, required: true, schema: {type: string}}
    get:
      operationId: getKey
      summary: A key
      security: [{admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Member"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: changeKey
      summary: Merge a patch into a key's rules
      security: [{admin: []}]
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/Rules"}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Member"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeKey
      summary: Remove a key
      security: [{admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object, required: [removed], properties: {removed: {const: true}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/projects/{project}/keys/{key}/rotate:
    parameters:
      - {name: project, in: path, required: true, schema: {type: string}}
      - {name: key, in: path, required: true, schema: {type: string}}
    post:
      operationId: rotateKey
      summary: Give a key a new secret
      security: [{admin: []}]
      requestBody:
        content:
          application/json: {schema: {type: object, properties: {grace: {$ref: "#/components/schemas/Duration"}}}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Member"}
        default: {$ref: "#/components/responses/Error"}
  /admin/projects/{project}/keys/{key}/revoke:
    parameters:
      - {name: project, in: path, required: true, schema: {type: string}}
      - {name: key, in: path, required: true, schema: {type: string}}
    post:
      operationId: revokeKey
      summary: Revoke a key
      security: [{admin: []}]
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Member"}
        default: {$ref: "#/components/responses/Error"}
  /admin/cache:
    get:
      operationId: countCache
      summary: What the cache holds
      security: [{admin: []}]
      parameters:
        - {name: project, in: query, schema: {type: string}}
        - {name: model, in: query, schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/CacheCount"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: purgeCache
      summary: Purge the cache
      security: [{admin: []}]
      parameters:
        - {name: project, in: query, schema: {type: string}}
        - {name: model, in: query, schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/CacheCount"}
        default: {$ref: "#/components/responses/Error"}
  /admin/spend:
    get:
      operationId: getSpend
      summary: A report of spending
      security: [{admin: []}]
      parameters:
        - {name: by, in: query, schema: {type: string}}
        - {name: from, in: query, schema: {type: string}}
        - {name: to, in: query, schema: {type: string}}
        - {name: timezone, in: query, schema: {type: string}}
        - {name: project, in: query, schema: {type: string}}
        - {name: key, in: query, schema: {type: string}}
        - {name: model, in: query, schema: {type: string}}
        - {name: upstream, in: query, schema: {type: string}}
        - {name: tag, in: query, schema: {type: string}}
        - {name: user, in: query, schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Report"}
        default: {$ref: "#/components/responses/Error"}
  /admin/calls:
    get:
      operationId: listCalls
      summary: Calls, newest first
      security: [{admin: []}]
      parameters:
        - {name: before, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer}}
        - {name: status, in: query, schema: {type: string}}
        - {name: search, in: query, schema: {type: string}}
        - {name: project, in: query, schema: {type: string}}
        - {name: key, in: query, schema: {type: string}}
        - {name: model, in: query, schema: {type: string}}
        - {name: upstream, in: query, schema: {type: string}}
        - {name: tag, in: query, schema: {type: string}}
        - {name: user, in: query, schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Call"}}, has_more: {type: boolean}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/latency:
    get:
      operationId: getLatency
      summary: Percentiles of latency over time
      security: [{admin: []}]
      parameters:
        - {name: from, in: query, required: true, schema: {type: string}}
        - {name: to, in: query, schema: {type: string}}
        - {name: step, in: query, schema: {type: string}}
        - {name: project, in: query, schema: {type: string}}
        - {name: model, in: query, schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {type: array}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/anomalies:
    get:
      operationId: listAnomalies
      summary: Attempts that were billed above their hold or guard
      security: [{admin: []}]
      parameters:
        - {name: project, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer}}
        - {name: before, in: query, schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Attempt"}}, has_more: {type: boolean}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/unsettled:
    get:
      operationId: listUnsettled
      summary: Holds that a crash left
      security: [{admin: []}]
      parameters:
        - {name: project, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer}}
        - {name: after, in: query, schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {type: array, items: {$ref: "#/components/schemas/Attempt"}}, has_more: {type: boolean}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/unsettled/void:
    post:
      operationId: voidUnsettled
      summary: Charge those nothing
      security: [{admin: []}]
      parameters:
        - {name: project, in: query, schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Resolution"}
        default: {$ref: "#/components/responses/Error"}
  /admin/unsettled/estimate:
    post:
      operationId: estimateUnsettled
      summary: Charge those what they most likely cost
      security: [{admin: []}]
      parameters:
        - {name: project, in: query, schema: {type: string}}
      responses:
        "200":
          description: Success
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Resolution"}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    project: {type: http, scheme: bearer, description: A project's key}
    admin: {type: http, scheme: bearer, description: The admin key}
    metrics: {type: http, scheme: bearer, description: The metrics key}
    token: {type: apiKey, in: query, name: token, description: A job's token}
  responses:
    Error:
      description: What went wrong
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
  schemas:
    Time: {type: [string, "null"], format: date-time}
    Duration: {type: string, examples: [30s, 1h, 7d]}
    Status:
      type: object
      required: [status]
      properties:
        status: {type: string}
    Budget:
      description: One of usd and tokens, and one of per and rolling.
      type: object
      properties:
        usd: {type: number}
        tokens: {type: integer}
        per: {enum: [hour, day, week, month, total]}
        timezone: {type: string}
        rolling: {$ref: "#/components/schemas/Duration"}
    BudgetStanding:
      allOf: [{$ref: "#/components/schemas/Budget"}]
      type: object
      required: [scope]
      properties:
        scope: {enum: [gateway, project, key]}
        used_usd: {type: number}
        available_usd: {type: number}
        used_tokens: {type: integer}
        available_tokens: {type: integer}
        refills_at: {$ref: "#/components/schemas/Time"}
    Sums:
      type: object
      required: [calls, input_tokens, output_tokens, spent_usd, unsettled_usd, cache_hits, saved_usd]
      properties:
        calls: {type: integer}
        input_tokens: {type: integer}
        output_tokens: {type: integer}
        spent_usd: {type: number}
        unsettled_usd: {type: number}
        cache_hits: {type: integer}
        saved_usd: {type: number}
    Usage:
      allOf: [{$ref: "#/components/schemas/Sums"}]
      type: object
      required: [held_usd, in_flight, waiting, budgets]
      properties:
        project: {type: [string, "null"]}
        held_usd: {type: number}
        in_flight: {type: integer}
        waiting: {type: integer}
        budgets: {type: array, items: {$ref: "#/components/schemas/BudgetStanding"}}
    Report:
      description: Each row also has a field for each of `by`.
      type: object
      required: [by, data, total]
      properties:
        by: {type: array, items: {type: string}}
        data: {type: array, items: {$ref: "#/components/schemas/Sums"}}
        total: {$ref: "#/components/schemas/Sums"}
    Rules:
      description: As in the config file. In a patch, null removes any of them.
      type: object
      properties:
        budgets: {type: array, items: {$ref: "#/components/schemas/Budget"}}
        limits: {type: object}
        per_call: {type: object}
        models: {type: array, items: {type: string}}
        downgrade: {type: object}
        expires: {$ref: "#/components/schemas/Time"}
    NewMember:
      description: A project needs a name.
      allOf: [{$ref: "#/components/schemas/Rules"}]
      type: object
      properties:
        name: {type: string}
    Member:
      description: The gateway, a project or a key. `key` is a new secret.
      allOf: [{$ref: "#/components/schemas/Rules"}]
      type: object
      required: [name, source, usage]
      properties:
        name: {type: [string, "null"]}
        project: {type: string}
        source: {enum: [file, api, both]}
        status: {enum: [active, expired, dormant, revoked]}
        key: {type: string}
        created_at: {$ref: "#/components/schemas/Time"}
        usage: {$ref: "#/components/schemas/Usage"}
    Attempt:
      type: object
      required: [id, status, project, key, model, started_at]
      properties:
        id: {type: string}
        status: {enum: [running, complete, cancelled, failed, unsettled]}
        cause: {type: [string, "null"]}
        project: {type: string}
        key: {type: string}
        model: {type: string}
        upstream: {type: [string, "null"]}
        upstream_model: {type: [string, "null"]}
        tag: {type: [string, "null"]}
        user: {type: [string, "null"]}
        started_at: {$ref: "#/components/schemas/Time"}
        hold_usd: {type: number}
        hold_tokens: {type: integer}
        upstream_status: {type: integer}
        duration_ms: {type: integer}
        cost_usd: {type: number}
        estimated: {type: boolean}
        passed_hold: {type: boolean}
        passed_guard: {type: boolean}
        input_tokens: {type: integer}
        output_tokens: {type: integer}
        cache_read_tokens: {type: integer}
        cache_write_tokens: {type: integer}
        reasoning_tokens: {type: integer}
        cache: {enum: [hit, joined, semantic]}
        saved_usd: {type: number}
        saved_tokens: {type: integer}
    Call:
      allOf: [{$ref: "#/components/schemas/Attempt"}]
      type: object
      required: [attempts]
      properties:
        attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
    Target:
      type: object
      required: [model, upstream, target_model, breaker]
      properties:
        model: {type: string}
        upstream: {type: string}
        target_model: {type: string}
        breaker: {enum: [closed, open, half_open]}
        open_for_ms: {type: integer}
        failures: {type: integer}
        wait_ms: {type: integer}
        in_flight: {type: integer}
        latency_ms: {type: integer}
    CacheCount:
      type: object
      required: [entries, vectors, bytes]
      properties:
        entries: {type: integer}
        vectors: {type: integer}
        bytes: {type: integer}
        shadow: {type: array, items: {type: object}}
    Resolution:
      type: object
      required: [holds, held_usd, charged_usd]
      properties:
        holds: {type: integer}
        held_usd: {type: number}
        charged_usd: {type: number}
    Job:
      type: object
      required: [id, status, kind, dead_letter, cost_usd, project, key, created_at]
      properties:
        id: {type: string}
        status: {enum: [queued, running, done, failed, cancelled]}
        kind: {enum: [call, response, batch, review]}
        progress: {type: number}
        result: {}
        error: {type: [object, "null"]}
        reason: {type: [object, "null"]}
        dead_letter: {type: boolean}
        cost_usd: {type: number}
        project: {type: string}
        key: {type: string}
        model: {type: [string, "null"]}
        priority: {type: integer}
        deliveries: {type: integer}
        call_id: {type: [string, "null"]}
        created_at: {$ref: "#/components/schemas/Time"}
        ended_at: {$ref: "#/components/schemas/Time"}
    ReviewRequest:
      description: One of code and diff. reviews.md describes the rest.
      type: object
      properties:
        code: {type: string}
        path: {type: string}
        diff: {type: string}
        project_id: {type: string}
        model: {type: string}
        context: {}
        rules: {}
        language: {type: string}
        ignore: {type: array, items: {type: string}}
        dependencies: {}
        max_output_tokens: {type: integer}
        per_review_token_limit: {type: integer}
        per_project_daily_limit: {type: integer}
        fresh: {type: boolean}
        dry_run: {type: boolean}
    Finding:
      type: object
      required: [id, path, line, severity, category, message]
      properties:
        id: {type: integer}
        path: {type: string}
        line: {type: integer}
        end_line: {type: integer}
        side: {enum: [new, old]}
        severity: {enum: [info, warning, error]}
        category: {enum: [security, correctness, architecture, performance]}
        message: {type: string}
        code: {type: string}
        source: {enum: [model, cache, secrets]}
    ReviewedFile:
      type: object
      required: [path, status]
      properties:
        path: {type: string}
        status: {enum: [reviewed, cached, skipped, failed]}
        reason: {type: [string, "null"]}
        change: {type: string}
        old_path: {type: [string, "null"]}
        added: {type: integer}
        removed: {type: integer}
        reused: {type: integer}
    Review:
      allOf: [{$ref: "#/components/schemas/Job"}]
      type: object
      required: [job_id]
      properties:
        job_id: {type: string}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        files: {type: array, items: {$ref: "#/components/schemas/ReviewedFile"}}
        summary: {type: [object, "null"]}
        prompt_tokens: {type: integer}
        completion_tokens: {type: integer}
        est_cost_usd: {type: number}
        held_tokens: {type: integer}
        cache_hit: {type: boolean}
    Verdict:
      type: object
      required: [verdict]
      properties:
        verdict: {enum: [useful, wrong]}
    Score:
      type: object
      required: [useful, wrong, precision]
      properties:
        model: {type: [string, "null"]}
        category: {type: string}
        useful: {type: integer}
        wrong: {type: integer}
        precision: {type: [number, "null"]}
    Quality:
      allOf: [{$ref: "#/components/schemas/Score"}]
      type: object
      required: [data]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Score"}}
    Problem:
      type: object
      required: [message, type, code]
      properties:
        message: {type: string}
        type: {type: string}
        param: {type: [string, "null"]}
        code: {type: string}
    Error:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Problem"}

# For a team's own Prefect server: `prefect deploy --all`, with heteromia installed beside the worker.
# `heteromia serve` offers the same deployments without this file.
name: heteromia
pull: []

definitions:
  shared: &shared
    work_pool: {name: heteromia}
    enforce_parameter_schema: false # heteromia checks parameters itself, with clearer messages

deployments:
  - <<: *shared
    name: benchmark
    entrypoint: heteromia.flows.forms.benchmark_flow
  - <<: *shared
    name: own-dataset
    entrypoint: heteromia.flows.forms.own_dataset_flow
  - <<: *shared
    name: audit
    entrypoint: heteromia.flows.audit.audit_flow
  - <<: *shared
    name: release
    entrypoint: heteromia.flows.release.release_flow
  - <<: *shared
    name: fdi
    entrypoint: heteromia.flows.fdi.fdi_flow
  - <<: *shared
    name: scheduled-benchmark
    entrypoint: heteromia.flows.forms.benchmark_flow
    parameters: {compare_with_previous: true}
    schedules:
      - {cron: "0 3 * * 1", timezone: UTC}

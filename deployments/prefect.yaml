# For a Prefect server that you already run, in place of `iceblink serve`. Its workers need
# iceblink installed and ICEBLINK_HOME set. From this folder: prefect deploy --all
name: iceblink

definitions:
  common: &common
    work_pool: {name: iceblink}
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
  issue: &issue
    <<: *common
    entrypoint: iceblink.flows.cycle.issue
  pull: &pull
    <<: *common
    entrypoint: iceblink.flows.cycle.pull

pull: []

deployments:
  - <<: *issue
    name: sea-ice
    parameters: {product: sea-ice}
    schedules: [{cron: "0 18 3-5 * *", timezone: UTC}]
  - <<: *pull
    name: sea-ice
    parameters: {product: sea-ice}
    schedules: [{cron: "10 17 * * *", timezone: UTC}]
  - <<: *issue
    name: visibility
    parameters: {product: visibility}
    schedules: [{cron: "0 6,8 * * *", timezone: UTC}]
  - <<: *issue
    name: carbon
    parameters: {product: carbon}
    schedules: [{cron: "0 6 9-12 * *", timezone: UTC}]
  - <<: *pull
    name: carbon
    parameters: {product: carbon}
    schedules: [{cron: "10 17 * * *", timezone: UTC}]
  - <<: *issue
    name: sea-level
    parameters: {product: sea-level}
    schedules: [{cron: "40 5 5 * *", timezone: UTC}]
  - <<: *pull
    name: sea-level
    parameters: {product: sea-level}
    schedules: [{cron: "40 4 * * 2", timezone: UTC}]
  - <<: *common
    name: service
    entrypoint: iceblink.flows.watchdog.watchdog
    schedules: [{cron: "7-59/15 * * * *", timezone: UTC}]

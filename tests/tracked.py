"""Read back what `--track` logged."""


def mlflow_runs(uri):
    """By name. Call it after a tracked command, which imports MLflow with its telemetry off."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    return {
        run.info.run_name: run for run in client.search_runs([client.get_experiment_by_name("offbeat").experiment_id])
    }

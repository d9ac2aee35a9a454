interface Props {
  isReady: boolean;
  isLive: boolean;
  status: string;
  onLive: (isLive: boolean) => void;
  onShoot: () => void;
}

/** A camera's controls. */
export function Shutter({ isReady, isLive, status, onLive, onShoot }: Props) {
  return (
    <div class="actions">
      <button type="button" class="primary" disabled={!isReady || isLive} onClick={onShoot}>
        Take a picture
      </button>
      <label class="inline">
        <input
          type="checkbox"
          disabled={!isReady}
          checked={isLive}
          onChange={(event) => onLive(event.currentTarget.checked)}
        />
        Live
      </label>
      <span class="note tally">{status}</span>
    </div>
  );
}

import { render } from 'preact';

import { claimDevice } from './device';
import { ListCard, MergeCard } from './list_cards';
import { PEOPLE } from './money';
import { BalancesCard, MovementsCard } from './money_cards';
import { Replica, type Link } from './replica';

const STATUS: Record<Link, string> = {
  offline: 'Offline. Edits are saved on this device, and sync when you reconnect.',
  connecting: 'Connecting…',
  online: 'Go offline, edit the list here and on another device, and reconnect.',
  unreachable: 'The server cannot be reached. Edits are saved on this device.',
  refused: 'The server refused the password. Open the whole address that scripts/demo printed.',
};

const device = await claimDevice();
const replica = new Replica(`Device ${device}`, location.hash.slice(1));

function setOnline(online: boolean) {
  sessionStorage.setItem('offline', String(!online));
  replica.setOnline(online);
}

function App() {
  const { link, merge } = replica.state;
  return (
    <>
      <header class={`bar ${link}`}>
        <h1>
          Camping trip <small>{replica.name}</small>
        </h1>
        <label class="switch">
          Online
          <input
            type="checkbox"
            role="switch"
            checked={link !== 'offline'}
            onChange={(event) => setOnline(event.currentTarget.checked)}
          />
        </label>
        <p>
          <span role="status">{STATUS[link]}</span>{' '}
          <button class="link" onClick={() => open(location.href, '_blank', 'noopener,width=760,height=860')}>
            Open another device
          </button>
        </p>
      </header>
      <main>
        <BalancesCard replica={replica} />
        {merge && <MergeCard key={merge.rev} merge={merge} />}
        <MovementsCard replica={replica} payer={PEOPLE[(device - 1) % PEOPLE.length]} />
        <ListCard replica={replica} />
      </main>
    </>
  );
}

document.title = `${replica.name} · Camping trip`;
addEventListener('hashchange', () => location.reload());
replica.onChange = () => render(<App />, document.body);
setOnline(sessionStorage.getItem('offline') !== 'true');
